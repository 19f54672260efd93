-- Gives a scope's account another name, and removes its texts from the audit log. Returns that name.
-- Keys: accounts, scopes, audit_texts.
local accounts = key.accounts(arg.team)
local account = get(accounts, arg.scope)
if get(accounts, arg.alias) then return arg.alias end
audit(arg.team, {action = 'scope_erased', by = arg.by, scope = account and arg.scope})
if not account then return nil end
call('UNLINK', key.audit_texts(arg.team, account))
if get(key.scopes(arg.team), account .. ':erased') then return arg.scope end
unset(accounts, arg.scope)
set(accounts, arg.alias, account)
set(key.scopes(arg.team), account, arg.alias, account .. ':erased', 1)
return arg.alias
