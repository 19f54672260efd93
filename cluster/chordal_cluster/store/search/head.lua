-- An index's last mark, its totals and its embedding models. Nothing, if it is empty.
-- Keys: knowledge.
-- Flags: reads.
local head = all_of(named('head'))
if not head.mark then return nil end
head.models = call('HKEYS', named('models'))
return head
