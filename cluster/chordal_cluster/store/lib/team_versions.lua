-- Tells a role that only a newer version of a team has from one that a newer version dropped.
-- A roster is one version's queues and tools. Versions are ordered by when Redis first saw them.

local function register_team(team, roster)
  local id = redis.sha1hex(table.concat(roster, ' '))
  if call('HSETNX', key.rosters(team), id, now) == 1 then
    for _, role in ipairs(roster) do set(key.roles(team), role, now) end
  end
  return num(key.rosters(team), id)
end

local function is_newer(team, role, version) return num(key.roles(team), role) > version end
