-- An index's last mark, its totals and its embedding models. Nothing, if it is empty.
local head = all_of(key.knowledge(arg.team, arg.scope, 'head'))
if not head.mark then return nil end
head.models = call('HKEYS', key.knowledge(arg.team, arg.scope, 'models'))
return head
