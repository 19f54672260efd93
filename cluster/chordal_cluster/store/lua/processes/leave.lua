-- Forgets a process that has ended, so that its work need not wait for the lease to expire.
forget(arg.process, arg.cause)
