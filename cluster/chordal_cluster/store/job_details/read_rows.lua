-- The first few of the subtasks `numbers`, each as a list of what `SubtaskRow` has, and the time.
-- Keys: job, work.
-- Flags: reads.
local LARGE, page, bytes = 65536, {}, 0
for i, number in ipairs(arg.numbers) do
  local f = call('HMGET', key.work(job, number), 'spec', 'id', 'worker', 'state', 'lineage', 'needs',
    'started_at', 'finished_at', 'error', 'input', 'output', 'output_blob', 'dropped', 'dropped_branches',
    'saw_part', 'child', 'requests', 'lost_requests', 'unpriced_requests', 'input_tokens', 'output_tokens',
    'lost_tokens', 'nano', 'lost_nano', 'reason')
  if not f[1] then break end
  local spec, is_large = cjson.decode(f[1]), f[12] and true or #(f[11] or '') > LARGE
  page[i] = {
    number, f[2], f[3], f[4], spec.group or '', spec.item or '', f[5] or '', f[6] or '',
    spec.group and '' or first_bytes(spec.instruction, 800) or '',
    (f[9] or '') .. (f[25] and ' ' .. f[25] or ''), f[10] or '', not is_large and f[11] or '', is_large,
    (f[13] or f[14] or f[15] or f[16] and f[4] == 'held') and true or false, f[7] or '0', f[8] or '0',
    f[17] and f[17] + (f[18] or 0) or tonumber(f[18]) or 0, tonumber(f[19]) or 0,
    (f[20] or 0) + (f[21] or 0) + (f[22] or 0), (f[23] or 0) + (f[24] or 0),
  }
  bytes = bytes + #f[1] + #(f[10] or '') + #(f[11] or '')
  if bytes > 4e6 then break end
end
return {rows = page, now = now}
