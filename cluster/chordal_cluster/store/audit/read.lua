-- A page of a team's audit log, or of a scope's part of it, oldest first, and where the next starts.
-- It looks at only so many, so a page of matches may be short and yet have a next.
-- Keys: audit, audit_ids, audit_texts, accounts, scopes.
-- Flags: reads.
local LOOKED_AT, MOST_BYTES = 500, 4000000
local entries, cursor = {}, nil
if arg.scope then
  local ids = key.audit_ids(arg.team, get(key.accounts(arg.team), arg.scope) or 'unknown')
  local first = tonumber(arg.cursor) or 0
  entries = collect(call('LRANGE', ids, first, first + LOOKED_AT - 1), function(id)
    return call('XRANGE', key.audit(arg.team), id, id)[1] or {id}
  end)
  cursor = function(i) return tostring(first + i) end
else
  entries = call('XRANGE', key.audit(arg.team), arg.cursor and '(' .. arg.cursor or arg.since, '+', 'COUNT', LOOKED_AT)
  cursor = function(i) return entries[i][1] end
end

local page, bytes = {}, 0
for i, each in ipairs(entries) do
  local id, entry = each[1], each[2] and cjson.decode(each[2][2])
  if entry and arg.before and entry.at >= arg.before then return {page = page} end
  if entry and entry.at >= arg.since and (arg.action or entry.action) == entry.action then
    if #page == arg.most or bytes > MOST_BYTES then return {page = page, next = cursor(i - 1)} end
    local texts = call('HMGET', key.audit_texts(arg.team, entry.account), id, id .. ':by', id .. ':call')
    entry.details, entry.by, entry.call = texts[1] or nil, texts[2] or entry.by, texts[3] or nil
    entry.scope = get(key.scopes(arg.team), entry.account)
    page[#page + 1], bytes = entry, bytes + #(texts[1] or '')
  end
end
return {page = page, next = #entries == LOOKED_AT and cursor(#entries) or nil}
