-- Gives one root job its record of effects, and ties its requests to that.
-- Keys: job, work, request, effects, thread_effects.
-- Flags: any-format.
local root = key.job(arg.team, arg.root)
if not get(root, 'setting') or record_of(root) then return end
local forks, thread = get(root, 'forks'), history_of(root)
local function last_part(name) return string.match(name, '[^:]*$') end
local record = thread and key.thread_effects(arg.team, get(root, 'scope'), last_part(thread))
  or key.effects(arg.team, last_part(forks or root))
join_family(root, record)
if thread then set(record, 'of_thread', 1) end

local held = {}
local function inherit(number)
  if not held[number] then hold(record, root, read_entry(record, number)) end
  held[number] = true
end

if forks then
  for field in pairs(all_of(forks)) do
    if string.match(field, '^known:') then set(record, field, 1) end
  end
  set(root, 'forks', 1)
  if add(forks, 'members', -1) <= 0 then call('UNLINK', forks) end
  local original = key.job(arg.team, get(root, 'forked_from') or '')
  for position = 1, num(original, 'effects_held') do inherit(tonumber(held_by(original, position))) end
end
call('DEL', root .. ':refused')
unset(root, 'refusals', 'refusals_noted')

for _, each in ipairs(arg.entries) do
  local number = each.identity and tonumber(get(record, 'migrated:' .. each.identity))
  if number then
    local first = read_entry(record, number)
    if first.state == 'unknown' and each.entry.state == 'done' then set_outcome(record, first, 'done', each.result) end
    inherit(number)
  else
    local work, entry, gone = each.work or key.work(root, 0), each.entry, each.deleted
    entry.at, entry.round, entry.root_round = each.at, num(work, 'round'), 0
    if gone then
      entry.job, entry.worker, entry.subtask = key.job(gone.team, gone.id), gone.worker, ''
      entry.root, entry.line_across_forks = entry.job, line_across_forks(get(root, 'key'), gone.team, gone.worker)
    end
    entry = add_entry(work, entry, each.call)
    set_outcome(record, entry, entry.state, each.result)
    held[entry.number] = true
    if each.identity then set(record, 'migrated:' .. each.identity, entry.number) end
  end
end

-- The effect that a call which was cut off is waiting to hear about.
local function unknown_behind(work, tool, digest)
  local found
  for _, number in ipairs(listed_in(record, unsure_list(get(work, 'key'), tool))) do
    local entry = read_entry(record, number)
    if not found or entry.digests[#entry.digests] == digest then found = entry end
  end
  return found
end

-- All requests about one call are now named by one subject, each with one more ':again'.
table.sort(arg.requests, function(one, other) return (one.place or 0) < (other.place or 0) end)
local renamed, chains = {}, {}
for _, each in ipairs(arg.requests) do
  local request, fields = key.request(arg.team, each.id), each.fields
  local old = pick(request, {'work', 'about', 'verdict'})
  local is_current = cjson.decode(get(old.work, 'asked') or '{}')[old.about] == request
  local said = is_current and cjson.decode(get(old.work, 'resolutions') or '{}')[old.about] or nil
  if is_current then
    local chain = old.work .. ' ' .. (each.chain or old.about)
    chains[chain] = chains[chain] and chains[chain] .. ':again' or each.chain or old.about
    fields.about = chains[chain]
    renamed[old.work] = renamed[old.work] or {asked = {}, resolutions = {}}
    renamed[old.work].asked[fields.about], renamed[old.work].resolutions[fields.about] = request, said
  end
  local unknown = each.is_unsettled and is_current and unknown_behind(old.work, each.tool, fields.digest)
  if unknown then
    fields.earlier, fields.unknown = unknown.number, unknown.number
    unknown.requests = unknown.requests or {}
    table.insert(unknown.requests, request)
    write_entry(record, unknown)
  end
  fields.corrections, fields.ran = each.corrections, old.verdict == 'approved' and 1 or nil
  set_all(request, fields)
  if unknown and said then settle_unknown(request, said) end
  if each.was_open then record_refusal(request) end
end
for work, now_named in pairs(renamed) do
  set(work, 'asked', cjson.encode(now_named.asked), 'resolutions', cjson.encode(now_named.resolutions))
end
