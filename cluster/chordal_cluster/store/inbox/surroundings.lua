-- For each of these requests, what its job was given, and the latest effects that came before it.
-- Keys: request, job, work, effects.
-- Flags: reads.
local LOOKED_AT, MOST = 30, 5
return collect(arg.requests, function(id)
  local asked = pick(key.request(arg.team, id), {'work', 'tool', 'worker'})
  if not asked.work then return {} end
  local asker = split(asked.work)
  local root, work = root_of(asker), pick(asked.work, {'spec', 'input'})
  local spec, record, effects = cjson.decode(work.spec or '{}'), record_of(root), {}
  local found = pick(root, {'goal', 'thread', 'speaker', 'attachments'})
  local submission = get(root, 'brief') or get(root, 'submission')
  found.goal = submission and first_bytes(cjson.decode(submission).goal, 8000) or found.goal
  found.workspace, found.files = cjson.decode(get(asker, 'setting') or '{}').workspace, spec.files
  found.input = #(work.input or '') < 65536 and work.input or nil
  local count = record and num(record, 'count') or 0
  for number = count, math.max(count - LOOKED_AT, 0) + 1, -1 do
    local entry = read_entry(record, number)
    local is_alike = entry.tool == asked.tool and entry.worker == asked.worker
    local is_other_item = spec.group and entry.job == asker and entry.work ~= asked.work
    if entry.listed and not is_other_item and (is_alike or not arg.only_alike) and #effects < MOST then
      table.insert(effects, 1, describe_entry(record, entry))
    end
  end
  found.effects = effects
  return found
end)
