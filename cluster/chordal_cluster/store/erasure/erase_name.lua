-- Gives a scope's account another name, and removes its texts from the audit log.
-- Keys: accounts, scopes, audit_texts.
local accounts = key.accounts(arg.team)
if get(accounts, arg.alias) then return end
local account = account_of(arg.team, arg.scope)
audit(arg.team, {action = 'scope_erased', by = arg.by, scope = arg.scope})
call('UNLINK', key.audit_texts(arg.team, account))
unset(accounts, arg.scope)
set(accounts, arg.alias, account)
set(key.scopes(arg.team), account, arg.alias)
