-- A page of a team's jobs, newest first, and where the next one starts.
-- It looks at only so many, so a page of matches may be short and yet have a next.
-- Keys: jobs, thread, job.
-- Flags: reads.
local LOOKED_AT = 1000
local page, list = {}, arg.thread and key.thread(arg.team, arg.thread) or key.jobs(arg.team, arg.scope)
local last_score, last_id = string.match(arg.after or '', '^([^-]*)%-?(.*)$')
local last = arg.after and key.job(arg.team, last_id)

local function matches(job)
  if arg.state and get(job, 'state') ~= arg.state then return false end
  local text = arg.search and string.lower(id_of(job) .. ' ' .. (get(job, 'goal') or ''))
  for _, spelling in ipairs(arg.search or {}) do
    if string.find(text, string.lower(spelling), 1, true) then return true end
  end
  return not arg.search
end

local listed = call('ZRANGE', list, last and last_score or '+inf', '-inf', 'BYSCORE', 'REV',
  'LIMIT', 0, LOOKED_AT, 'WITHSCORES')
local cursor
for i = 1, #listed, 2 do
  local job, score = listed[i], listed[i + 1]
  if not (last and score == last_score and job >= last) then
    if not (get(job, 'setting') or damage_of(job)) then
      call('ZREM', list, job) -- It was deleted after it had lost the name of its scope.
    elseif matches(job) then
      if #page == arg.most then return {page = page, next = cursor} end
      local found = {}
      guarded(job, function() found.budget = recheck_budget(job) end)
      pick(job, JOB_LISTED, pick(job, {'paused', 'damaged', unpack(USAGE)}, found))
      found.created_at = found.created_at or tonumber(score)
      found.reached = found.paused and limits_reached(job)
      found.team, found.id = names_of(job)
      page[#page + 1] = found
    end
    cursor = score .. '-' .. id_of(job)
  end
end
return {page = page, next = #listed == 2 * LOOKED_AT and cursor or nil}
