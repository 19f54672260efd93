-- Any key as rows, which every version of Redis can write back. A row is {key, type, values, is the
-- key's first, when it expires}. Archives and backups are MessagePack lists of rows.

local PART_BYTES = 4e6

local function new_dump() return {rows = {}, bytes = 0} end

-- Adds one row of `source` under `name`. Returns the cursor for the next, if there is more.
local function dump_row(dump, source, name, cursor)
  local kind, values, next_cursor = call('TYPE', source).ok, nil, nil
  if kind == 'none' then
    return nil
  elseif kind == 'string' then
    values = {call('GET', source)}
  elseif kind == 'list' then
    local first = tonumber(cursor) or 0
    values = call('LRANGE', source, first, first + 49)
    next_cursor = #values == 50 and tostring(first + 50)
  elseif kind == 'stream' then
    values = call('XRANGE', source, cursor and '(' .. cursor or '-', '+', 'COUNT', 200)
    next_cursor = #values == 200 and values[200][1]
  else
    local scan = kind == 'hash' and 'HSCAN' or kind == 'set' and 'SSCAN' or 'ZSCAN'
    local page = call(scan, source, cursor or 0, 'COUNT', 500)
    values, next_cursor = page[2], page[1] ~= '0' and page[1]
  end
  local ms = cursor and -1 or call('PTTL', source)
  local row = cmsgpack.pack({name, kind, values, not cursor, ms >= 0 and now + ms})
  dump.rows[#dump.rows + 1], dump.bytes = row, dump.bytes + #row
  return next_cursor or nil, kind, values
end

local function write_row(name, kind, values, is_first, expires_at)
  if is_first then call('UNLINK', name) end
  if kind == 'stream' then
    for _, entry in ipairs(values) do call('XADD', name, entry[1], unpack(entry[2])) end
  elseif kind == 'zset' then
    for i = 1, #values, 2 do call('ZADD', name, values[i + 1], values[i]) end
  else
    local command = ({string = 'SET', list = 'RPUSH', set = 'SADD', hash = 'HSET'})[kind]
    for first = 1, #values, 1000 do call(command, name, unpack(values, first, math.min(first + 999, #values))) end
  end
  -- Never at once, or the key's later rows would make it anew, for good.
  if expires_at then call('PEXPIRE', name, math.max(expires_at - now, 60000)) end
end

local function write_rows(packed)
  local offset, row = 0, nil
  while offset >= 0 and #packed > 0 do
    offset, row = cmsgpack.unpack_one(packed, offset)
    write_row(unpack(row))
  end
end
