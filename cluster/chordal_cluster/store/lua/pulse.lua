-- The least that a waiting caller needs, and on demand the queues where work waits for nobody.
local job = key.job(arg.team, arg.job)
local state = get(job, 'state')
if not state then return nil end
local root = root_of(job)
if is_paused(job) and not SETTLED[state] then state = 'paused' end
local unserved = {}
for _, each in ipairs(arg.queues and tree(root) or {}) do
  for _, worker in ipairs(call('SMEMBERS', key.workers(each))) do
    if num(each, 'sent:' .. worker) > 0 and call('EXISTS', key.servers(queue_of(each, worker))) == 0 then
      unserved[#unserved + 1] = names_of(each) .. '.' .. worker
    end
  end
end
local afterwork = get(key.work(job, 0), 'reflecting') ~= nil or num(root, 'unannounced') > 0
return {
  afterwork = afterwork, state = state, leased = num(root, 'leased'), lane = lane_of(job), unserved = unserved,
  on_event = key.on_event(job), on_state = key.on_state(job),
}
