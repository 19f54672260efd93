-- A page of a team's audit log, or of a scope's part of it, and the place where the next starts.
-- It looks at only so many, so a page of matches may be short and yet have a next.
-- Keys: audit, audit_ids, audit_texts, accounts, scopes.
-- Flags: reads.
local LOOKED_AT, MOST_BYTES = 500, 4000000
local ids = key.audit_ids(arg.team, not arg.scope and 'team' or get(key.accounts(arg.team), arg.scope) or 'unknown')
local function id_at(place) return call('LRANGE', ids, place, place)[1] end

-- The place of the first entry that was made at this time or later.
local function place_of(time)
  local low, high = 0, call('LLEN', ids)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if tonumber(string.match(id_at(middle), '^%d+')) < time then low = middle + 1 else high = middle end
  end
  return low
end

-- An id can be a moment older than its entry's own time.
local first, last = place_of(arg.since - 1000), place_of(arg.before or math.huge) - 1
local step, cursor = arg.newest_first and -1 or 1, tonumber(arg.cursor)
local start = arg.newest_first and math.min(cursor or last, last) or math.max(cursor or first, first)
local page, bytes = {}, 0
for place = start, arg.newest_first and first or last, step do
  if math.abs(place - start) == LOOKED_AT then return {page = page, next = tostring(place)} end
  local id = id_at(place)
  local stored = call('XRANGE', key.audit(arg.team), id, id)[1]
  local entry = stored and cjson.decode(stored[2][2])
  if entry and entry.at >= arg.since and entry.at < (arg.before or math.huge) and (arg.action or entry.action) == entry.action then
    if #page == arg.most or bytes > MOST_BYTES then return {page = page, next = tostring(place)} end
    local texts = call('HMGET', key.audit_texts(arg.team, entry.account), id, id .. ':by', id .. ':call')
    entry.details, entry.by, entry.call = texts[1] or nil, texts[2] or entry.by, texts[3] or nil
    entry.scope = get(key.scopes(arg.team), entry.account)
    page[#page + 1], bytes = entry, bytes + #(texts[1] or '')
  end
end
return {page = page}
