-- The turns that hold a thread's files: the latest that has any, then those that changed some after
-- it began, since they had waited for a person.
-- Keys: job.
local found, began = {}, nil
for _, turn in ipairs(turns_before(job, arg.most)) do
  local about = stub_of(turn) or files_of_turn(turn)
  if began then
    if about.changed and (tonumber(about.finished_at) or 0) >= began then table.insert(found, 2, id_of(turn)) end
  elseif about.has_files then
    found[1], began = id_of(turn), tonumber(about.began_at) or now
  end
end
return found
