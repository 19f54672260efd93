-- Which of these blobs must be uploaded.
-- Keys: blob.
return collect(arg.ids, function(id) return not exists(key.blob(arg.team, id)) and id end)
