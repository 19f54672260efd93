-- Notes blobs that the object store has lost, so that the next job which has them stores them again.
-- Keys: lost_blobs.
call('SADD', key.lost_blobs(arg.team), unpack(arg.ids))
call('EXPIRE', key.lost_blobs(arg.team), 7 * 86400)
