-- The record of effects that a family of jobs shares, in one hash. Entries are numbered from 1.
--   <n>                   an entry, as JSON         <n>:call, <n>:result   its content, until deleted
--   count, members        of entries, and of jobs   tally                  name -> state -> how many
--   of:<job>:<i>          the entries that a root job holds: its own, and those from before its fork
--   archived, changes     how many of those jobs are archived, and a number that grows when they change
--   unfinished_at         when one of them first failed, or was in a backup unfinished. See lib/backups
--   known:<line>          a subtask that is older than a fork
-- The other fields list entries. Each is short, so a lookup takes no longer in a long thread.
--   same:<digest>         one call, in any job      line:<line>:<digest>   one call, in a line
--   line:<line>           a line's calls            unsure:<line>:<tool>   those that were left unknown
--   tool:<tool>           a tool's calls            unindexed:<tool>       see effects/index
--   withdrawn:<job>:<tool>  its last call in a job that a later turn withdrew
-- A line is named by the key that a subtask shares with its redos and forks.

local MOST_IN_LINE, MOST_BY_TOOL, MOST_BY_STATE = 200, 40, 5
local THREAD_REMEMBERED_MS = 365 * 86400000

local function record_of(job) return get(root_of(job), 'effects') end

local function read_entry(record, number) return cjson.decode(get(record, number)) end
local function write_entry(record, entry) set(record, entry.number, cjson.encode(entry)) end

local function numbers_in(text)
  local found = {}
  for number in string.gmatch(text or '', '%d+') do found[#found + 1] = tonumber(number) end
  return found
end

local function listed_in(record, field) return numbers_in(get(record, field)) end

local function take_off_list(record, field, number)
  local kept = collect(listed_in(record, field), function(each) return each ~= number and each end)
  if #kept > 0 then set(record, field, table.concat(kept, ' ')) else unset(record, field) end
  return kept
end

local function put_on_list(record, field, number, most)
  local list = take_off_list(record, field, number)
  list[#list + 1] = number
  set(record, field, table.concat(list, ' ', math.max(#list - (most or #list), 0) + 1))
end

-- The latest few in each state say all that a decision needs of calls outside its line.
local function list_as_same(record, digest, entry)
  local list, kept, counts = take_off_list(record, 'same:' .. digest, entry.number), {entry.number}, {}
  for i = #list, 1, -1 do
    local state = read_entry(record, list[i]).state
    counts[state] = (counts[state] or 0) + 1
    if counts[state] < MOST_BY_STATE then table.insert(kept, 1, list[i]) end
  end
  set(record, 'same:' .. digest, table.concat(kept, ' '))
end

local function unsure_list(line, tool) return 'unsure:' .. line .. ':' .. (tool or '') end

local function withdrawn_list(root, tool) return 'withdrawn:' .. root .. ':' .. (tool or '') end

-- A subtask that was planned after a fork may be another fork's work under a new id.
local function line_across_forks(origin, team, worker) return origin .. '/' .. team .. '.' .. worker end

local function index_entry(record, entry, digests)
  for _, digest in ipairs(digests) do
    list_as_same(record, digest, entry)
    for _, line in ipairs({entry.line, entry.tool and entry.line_across_forks}) do
      put_on_list(record, 'line:' .. line .. ':' .. digest, entry.number, MOST_IN_LINE)
    end
  end
end

-- With no `record`, only in its jobs.
local function count_entry(record, entry, change)
  if not entry.listed then return end
  local name, hashes = entry.tool or entry.worker, job_and_above(entry.job)
  hashes[#hashes + 1] = record
  for _, hash in ipairs(hashes) do
    if exists(hash) then
      local tally = cjson.decode(get(hash, 'tally') or '{}')
      tally[name] = tally[name] or {}
      tally[name][entry.state] = (tally[name][entry.state] or 0) + change
      set(hash, 'tally', cjson.encode(tally))
    end
  end
end

local function hold(record, root, entry)
  entry.holders = (entry.holders or 0) + 1
  write_entry(record, entry)
  set(record, 'of:' .. id_of(root) .. ':' .. add(root, 'effects_held', 1), entry.number)
end

local function held_by(root, position)
  return get(record_of(root), 'of:' .. id_of(root) .. ':' .. position)
end

-- While a job was archived, another of its family may have found out how its effects ended.
local function count_again(root)
  for _, job in ipairs(tree(root)) do unset(job, 'tally') end
  for position = 1, num(root, 'effects_held') do
    local entry = read_entry(record_of(root), held_by(root, position))
    if entry.root == root then count_entry(nil, entry, 1) end
  end
end

-- `entry` comes with its state and digests, and with whatever else differs from its work's.
local function add_entry(work, entry, content)
  local job = split(work)
  local root, record = root_of(job), record_of(job)
  local about = pick(work, {'id', 'worker', 'key', 'attempt'})
  local origin = pick(root, {'key', 'round'})
  local given = {
    number = add(record, 'count', 1), at = now, root = root, job = job, work = work, subtask = about.id,
    worker = about.worker, line = about.key or get(job, 'key'), attempt = tonumber(about.attempt),
    round = num(job, 'round'), root_round = tonumber(origin.round),
    line_across_forks = line_across_forks(origin.key, names_of(job), about.worker),
  }
  for field, value in pairs(given) do entry[field] = entry[field] or value end
  hold(record, root, entry)
  if content then set(record, entry.number .. ':call', content) end
  index_entry(record, entry, entry.digests)
  count_entry(record, entry, 1)
  if entry.withdrawn then put_on_list(record, withdrawn_list(root, entry.tool), entry.number, 1) end
  if entry.unindexed then put_on_list(record, 'unindexed:' .. entry.tool, entry.number) end
  if entry.listed and entry.state ~= 'rejected' then
    put_on_list(record, 'line:' .. entry.line, entry.number, MOST_IN_LINE)
    if entry.tool then put_on_list(record, 'tool:' .. entry.tool, entry.number, MOST_BY_TOOL) end
  end
  return entry
end

-- Also wakes the work that waits for its outcome.
local function set_outcome(record, entry, state, result)
  count_entry(record, entry, -1)
  entry.state = state
  count_entry(record, entry, 1)
  for _, work in ipairs(entry.waiters or {}) do
    if get(work, 'state') == 'delayed' then move(work, 'ready') end
  end
  entry.waiters = nil
  write_entry(record, entry)
  if result and entry.holders > 0 then set(record, entry.number .. ':result', result) end
  for _, digest in ipairs(entry.digests) do list_as_same(record, digest, entry) end
  local unsure = unsure_list(entry.line, entry.tool)
  if state == 'unknown' and not entry.superseded then
    put_on_list(record, unsure, entry.number)
  elseif state ~= 'running' then
    take_off_list(record, unsure, entry.number)
  end
end

-- For the end of a lease, after which nobody will say how its effects ended. The `kept` one is the
-- run of a worker that waits between two steps. It stays running, and goes on under the next lease.
local function leave_unknown(work, kept)
  local record, running = record_of((split(work))), listed_in(work, 'effects_running')
  unset(work, 'effects_running', 'kept_effect')
  for _, number in ipairs(record and running or {}) do
    if number == kept then
      set(work, 'effects_running', kept, 'kept_effect', kept)
    elseif get(record, number) then
      set_outcome(record, read_entry(record, number), 'unknown')
    end
  end
end

-- The entries that bear on a call of this work, oldest first, and a text that changes if they do.
local function look_up(work, query)
  local job = split(work)
  local root, record, found, by_number = root_of(job), record_of(job), {}, {}
  if not get(record, 'members') then error('a key is missing') end
  local own = pick(work, {'key', 'worker', 'attempt'})
  local line = own.key or get(job, 'key')

  local function take(field, is_same, is_in_line, wanted)
    for _, number in ipairs(listed_in(record, field)) do
      local entry = not by_number[number] and read_entry(record, number)
      if entry and (not wanted or wanted(entry)) then
        local is_own = entry.work == work and entry.attempt == tonumber(own.attempt)
        by_number[number] = true
        found[#found + 1] = {
          number = number, state = entry.state, same = is_same, in_this_job = entry.root == root,
          where = is_own and 'attempt' or is_in_line and 'line' or 'family', keyed = entry.keyed,
          key = entry.key, corrected = entry.corrected, withdrawn = entry.withdrawn, superseded = entry.superseded,
        }
      end
    end
  end

  for _, digest in ipairs(query.digests) do take('line:' .. line .. ':' .. digest, true, true) end
  local is_new = not query.declared and get(root, 'forks') and not get(record, 'known:' .. line)
  local across = is_new and line_across_forks(get(root, 'key'), names_of(job), own.worker)
  for _, digest in ipairs(query.digests) do
    for _, other in ipairs(query.declared and {} or query.lines) do
      take('line:' .. other .. ':' .. digest, true, true, function(entry) return entry.job ~= job end)
    end
    if across then
      take('line:' .. across .. ':' .. digest, true, true, function(entry) return entry.root ~= root end)
    end
    take('same:' .. digest, true, false, function(entry) return query.declared or entry.state == 'rejected' end)
  end
  if query.declared then
    take(unsure_list(line, query.tool), false, true)
    take(withdrawn_list(root, query.tool), false, false)
  end

  table.sort(found, function(one, other) return one.number < other.number end)
  local version = collect(found, function(each) return each.number .. each.state .. (each.superseded and '+' or '') end)
  return found, table.concat(version)
end

-- As Python's `effects.parse` takes it. A result may be large, so only an error comes unasked.
local function describe_entry(record, entry, with_result)
  local has_error = entry.state == 'unknown' or entry.state == 'failed'
  return {
    number = entry.number, tool = entry.tool, worker = entry.worker, job = id_of(entry.job),
    subtask = entry.subtask, state = entry.state, at = entry.at, source = entry.source,
    call = get(record, entry.number .. ':call'),
    result = (with_result or has_error) and get(record, entry.number .. ':result') or nil,
  }
end

local function join_family(root, record)
  set(root, 'effects', record)
  if add(record, 'members', 1) > 1 then add(record, 'changes', 1) end
  call('PERSIST', record)
end

-- What only this job held loses its content. The digests stay, for as long as a job can need them.
local function leave_family(root)
  local team, id = names_of(root)
  local record = record_of(root) or key.effects(team, id)
  if not exists(record) then return end
  local is_last = add(record, 'members', -1) <= 0
  if is_last and not (get(record, 'of_thread') and get(record, 'count')) then return call('UNLINK', record) end
  add(record, 'changes', 1)
  for position = 1, math.huge do
    local field = 'of:' .. id .. ':' .. position
    if not get(record, field) then break end
    local entry = read_entry(record, get(record, field))
    entry.holders = entry.holders - 1
    if entry.holders == 0 then
      unset(record, entry.number .. ':call', entry.number .. ':result')
      entry.subtask = nil -- A model may have named it after the customer.
    end
    write_entry(record, entry)
    unset(record, field)
  end
  if is_last then call('PEXPIRE', record, THREAD_REMEMBERED_MS) end
end
