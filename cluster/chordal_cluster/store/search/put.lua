-- Stages parts of files, whose bytes are the further arguments. They expire unless committed.
-- Keys: knowledge.
-- Flags: needs-room.
for i, id in ipairs(arg.ids) do call('SET', named('part:' .. id), ARGV[i + 1], 'NX', 'EX', 3600) end
