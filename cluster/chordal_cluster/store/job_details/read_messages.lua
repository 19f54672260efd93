-- The latest messages that people have sent to a job, oldest first. See lib/told.
-- Keys: job, events.
-- Flags: reads.
return collect(messages_of(job), function(message)
  local entry = call('XRANGE', key.events(job), message.event, message.event)[1]
  message.sent = entry and entry[2][2]
  return entry and message
end)
