-- A scope's account is a number that stands for it in the ledger, the audit log, budgets and lines.
-- So `erase` takes its name out of them all by renaming the account.

local NO_SCOPE = '0'

local function account_of(team, scope)
  if not scope then return NO_SCOPE end
  local account = get(key.accounts(team), scope)
  if not account then
    account = tostring(add(key.scopes(team), 'count', 1))
    set(key.accounts(team), scope, account)
    set(key.scopes(team), account, scope)
  end
  return account
end
