-- The least that a waiting caller needs, and on demand the queues where work waits for nobody.
-- Keys: job, work, on_event, on_state, on_text.
-- Flags: reads, shared, no-load.
local root = root_of(job)
if root ~= job then need({root}) end
require_whole(arg.search)
recheck_budget(root)
local state = fields_of(job, {'state'}).state
if not state then return nil end
if is_paused(job) and not SETTLED[state] then state = 'paused' end
if arg.search and not stub_of(root) then restore_order(root) end
local unserved = {}
for queue, servers in pairs(arg.queues and awaited_queues(root) or {}) do
  if #servers == 0 then unserved[#unserved + 1] = queue end
end
local afterwork = get(key.work(job, 0), 'reflecting') ~= nil or num(root, 'unannounced') > 0
local thread = get(job, 'thread_key')
local ahead = thread and is_held(job) and turn_at_work(thread)
return {
  ahead = ahead and id_of(ahead) or nil, on_text = key.on_text(job),
  afterwork = afterwork, state = state, leased = num(root, 'leased'), lane = lane_of(job), unserved = unserved,
  home = home_of(job), on_event = key.on_event(job), on_state = key.on_state(job),
}
