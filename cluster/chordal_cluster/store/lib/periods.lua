-- Days and months, by UTC. Each is counted from 1970, and a month's name starts with 'm'.

local DAY_MS = 86400000

-- Right until February 2100.
local function first_day_of(month)
  local years, passed = math.floor(month / 12), month % 12
  local leap_days = math.floor((years + (passed > 1 and 2 or 1)) / 4)
  return 365 * years + leap_days + ({0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334})[passed + 1]
end

local periods_by_day = {} -- since one script asks many times
local function periods_at(at)
  local day = math.floor(at / DAY_MS)
  if periods_by_day[day] then return periods_by_day[day] end
  local month = math.floor(day / 30.436875) + 1
  while first_day_of(month) > day do month = month - 1 end
  periods_by_day[day] = {
    day = {name = tostring(day), ends = (day + 1) * DAY_MS},
    month = {name = 'm' .. month, ends = first_day_of(month + 1) * DAY_MS},
  }
  return periods_by_day[day]
end
