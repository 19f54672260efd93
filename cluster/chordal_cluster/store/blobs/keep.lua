-- Makes blobs the job's own, storing any whose bytes are the further arguments. With a `hold`, their
-- contents are in the object store. Returns those that are not known to have a content.
-- Keys: work, blob, blobs, blob_hold, blob_users.
-- Flags: leased.
local root, team = root_of(job), home_of(job)
local is_held = arg.hold and exists(key.blob_hold(team, arg.hold))
local missing, new, sizes = {}, {}, {}
for i, id in ipairs(arg.ids) do
  if ARGV[i + 1] then call('SET', key.blob(team, id), ARGV[i + 1], 'NX') end
  if call('SISMEMBER', key.blobs(root), id) == 1 then
    if ARGV[i + 1] then add(key.blob_users(team), id, 0) end -- So that it is moved again.
  elseif is_held or has_content(team, id) then
    use_blob(root, id)
    new[#new + 1] = id
    sizes[#new] = ARGV[i + 1] and #ARGV[i + 1] or arg.sizes and arg.sizes[id]
  else
    missing[#missing + 1] = id
  end
end
count_blobs(root, new, sizes)
return missing
