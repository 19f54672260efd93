-- Stores blobs, whose bytes are the further arguments. They expire unless a job takes them up.
-- Keys: blob.
-- Flags: needs-room.
for i, id in ipairs(arg.ids) do call('SET', key.blob(arg.team, id), ARGV[i + 1], 'NX', 'EX', 3600) end
