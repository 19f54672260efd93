-- Gives one root job its scope's account, enters what it has used in the ledger, and puts its
-- waiting work in the lines in which jobs take turns.
-- Keys: job, workers, ready, crowd.
-- Flags: any-format.
local root = key.job(arg.team, arg.root)
if not get(root, 'setting') or get(root, 'account') then return end
local account = account_of(arg.team, not get(root, 'unlisted') and get(root, 'scope'))
set(root, 'account', account)
for _, bill in ipairs(arg.bills) do
  bill.team, bill.account = arg.team, account
  charge_accounts(bill, bill.usage)
  for counts, ends in pairs(counts_for(bill)) do keep_counts(counts, ends) end
end
for _, job in ipairs(tree(root)) do
  call('DEL', key.crowd(job))
  each_work(job, function(work)
    local line = get(work, 'line')
    if not line then return end
    unset(work, 'line', 'place')
    if get(work, 'state') == 'delayed' then schedule(job, 'send', work, 0) end
  end)
  -- The job joins each queue's line when the reconciler makes this one ready again.
  for _, worker in ipairs(call('SMEMBERS', key.workers(job))) do
    local first = call('ZRANGE', key.ready(job, worker), 0, 0)[1]
    if first and guarded(job, move, first, 'delayed') then schedule(job, 'send', first, 0) end
  end
end
