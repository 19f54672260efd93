-- Why a user's job would be refused, if it would. Otherwise counts the files that it is about to
-- upload, for as long as they would stay if no job took them up.
-- Keys: none of its own.
local bytes = arg.upload.bytes + arg.upload.files * (OVERHEAD.blob + OVERHEAD.blob_use)
local refusal = refusal_of_job(arg.team, arg.quota, arg.bytes + bytes)
if refusal or bytes == 0 then return refusal end
return {bytes = bytes, hour = count_expiring(arg.team, arg.quota.scope, bytes, arg.upload.seconds)}
