-- Removes the messages and notices of a team's deleted jobs, and has workers drop their copies.
-- Keys: sent, job, notices, episodes, erased.
for _, queue in ipairs(call('HKEYS', key.sent)) do
  for _, message in ipairs(string.match(queue, '^[^./]*') == arg.team and call('LRANGE', queue, 0, -1) or {}) do
    local about = cjson.decode(message).headers.kwargsrepr
    local team, id = string.match(about, "'team': '([^']*)', 'job': '([^']*)'")
    if id and not exists(key.job(team, id)) then call('LREM', queue, 0, message) end
  end
end
for _, notice in ipairs(call('ZRANGE', key.notices(arg.team), 0, -1)) do
  if call('EXISTS', string.match(notice, '^(.*) ')) == 0 then call('ZREM', key.notices(arg.team), notice) end
end
while not backup and drop_backup_copies() do end
-- A job that had lost its record could not take itself off these.
for _, team in ipairs(arg.addresses) do call('UNLINK', key.episodes(team, arg.scope)) end
for _, scope_id in ipairs(arg.scope_ids) do call('ZADD', key.erased, now, scope_id) end
call('ZREMRANGEBYSCORE', key.erased, '-inf', now - arg.keep_days * 86400000)
