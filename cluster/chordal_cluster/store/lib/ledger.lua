-- What model calls have used, kept for good. A row is the amounts of `USAGE`, with spaces between.
-- Each call is added to three rows, so that no common question has to read many:
--   the ledger <day>, and <month>    '<account> <worker> <model>' -> a row
--   the ledger <month>:days          '<day> <worker> <model>' -> a row of the whole team
-- Money is counted in whole billionths of a dollar, so sums are exact.

local USAGE = {
  'requests', 'input_tokens', 'output_tokens', 'nano', 'unpriced_requests',
  'cache_read_tokens', 'cache_write_tokens', 'cache_saved_nano',
  'lost_requests', 'lost_tokens', 'lost_nano',
}

local function add_to_row(ledger, name, usage)
  local following, row, length = string.gmatch(get(ledger, name) or '', '%S+'), {}, 1
  for i, field in ipairs(USAGE) do
    local amount = (tonumber(following() or 0)) + (usage[field] or 0)
    row[i] = amount == 0 and '0' or string.format('%d', amount)
    if amount ~= 0 then length = i end
  end
  set(ledger, name, table.concat(row, ' ', 1, length))
end

-- `bill` has the call's `team`, `account`, `worker` and `model`, and the time `at` which it was reserved.
local function enter_in_ledger(bill, usage)
  local periods, what = periods_at(bill.at), ' ' .. bill.worker .. ' ' .. string.gsub(bill.model or '', '\n', ' ')
  add_to_row(key.ledger(bill.team, periods.day.name), bill.account .. what, usage)
  add_to_row(key.ledger(bill.team, periods.month.name), bill.account .. what, usage)
  add_to_row(key.ledger(bill.team, periods.month.name .. ':days'), periods.day.name .. what, usage)
  call('SADD', key.ledger(bill.team, 'days'), periods.day.name)
end
