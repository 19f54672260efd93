-- Notes that a subtask's function still runs although its attempt is over or, with no `wait_ms`,
-- that it has ended. Meanwhile its retries, redos and forks wait for that long, and then fail.
-- Keys: overrun, overruns, process.
local overrun = key.overrun(arg.line)
if arg.wait_ms and exists(key.process(arg.process)) then
  set(overrun, 'process', arg.process, 'until', now + arg.wait_ms)
  call('SADD', key.overruns(arg.process), arg.line)
elseif call('SREM', key.overruns(arg.process), arg.line) == 1 and get(overrun, 'process') == arg.process then
  call('DEL', overrun)
end
