-- Turns an archived job whose copy is lost into a damaged one, which can be deleted. Returns whether
-- its files are lost track of. They are not if only its family's record of effects is lost.
-- Keys: job, copy, archived, archived_records, ids, family.
-- Flags: no-load.
local stub = stub_of(job)
if not stub then return false end
local is_whole = num(key.copy(job), 'loaded') == stub.parts
for record, holder in pairs(stub.has_record and all_of(key.archived_records(arg.team)) or {}) do
  if holder == job then unset(key.archived_records(arg.team), record) end
end
for _, entry in ipairs(call('ZRANGE', key.ids(arg.team), 0, -1)) do
  local other = string.match(entry, ' (.*)$')
  if get(other, 'root') == job then
    call('SADD', key.family(job), other)
    set_all(other, {scope = stub.scope})
  end
end
unset(key.archived(arg.team), arg.job)
trash_parts(job, stub.copy, stub.parts)
set_all(job, {state = stub.state, scope = stub.scope, damaged = 'its copy in the store'})
return not is_whole
