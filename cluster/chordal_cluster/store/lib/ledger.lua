-- What model calls have used, kept for good. A row is the amounts of `USAGE`, with spaces between.
-- Each call is added to three rows, so that no common question has to read many:
--   the ledger <day>, and <month>    '<account> <worker> <model>' -> a row
--   the ledger <month>:days          '<day> <worker> <model>' -> a row of the whole team
-- Money is counted in whole billionths of a dollar, so sums are exact.

-- A row leaves out the zeros at its end. Returns whether it is new.
local function add_to_row(ledger, name, amounts)
  local before, sums, place = get(ledger, name), {unpack(amounts)}, 0
  for amount in string.gmatch(before or '', '%S+') do
    place = place + 1
    sums[place] = (sums[place] or 0) + amount
  end
  set(ledger, name, string.format(string.rep(' %d', #sums), unpack(sums)):sub(2))
  return not before
end

-- `bill` has the call's `team`, `account`, `worker` and `model`, and the time `at` which it was reserved.
local function enter_in_ledger(bill, usage)
  local periods, what = periods_at(bill.at), ' ' .. bill.worker .. ' ' .. string.gsub(bill.model or '', '\n', ' ')
  local amounts = collect(USAGE, function(field) return usage[field] or 0 end)
  while amounts[#amounts] == 0 do table.remove(amounts) end
  add_to_row(key.ledger(bill.team, periods.day.name), bill.account .. what, amounts)
  add_to_row(key.ledger(bill.team, periods.month.name), bill.account .. what, amounts)
  if add_to_row(key.ledger(bill.team, periods.month.name .. ':days'), periods.day.name .. what, amounts) then
    call('SADD', key.ledger(bill.team, 'days'), periods.day.name)
  end
end
