-- Where the index of `arg.team` and `arg.scope` is kept.

-- Format 1 kept a sub-team's index under its bare name. Every team of that name reads it there,
-- until one of them changes it and so becomes its owner.
local function index_name()
  local bare = string.match(arg.team, '[^/]*$')
  local own = bare == arg.team and bare .. '/' .. bare or arg.team
  if call('EXISTS', key.knowledge(own, arg.scope, 'head')) == 1 then return own end
  local shared = pick(key.knowledge(bare, arg.scope, 'head'), {'mark', 'owner'})
  if shared.owner then return shared.owner == arg.team and bare or own end
  return (shared.mark or bare == arg.team) and bare or own
end

local index
local function named(part)
  index = index or index_name()
  return key.knowledge(index, arg.scope, part)
end
