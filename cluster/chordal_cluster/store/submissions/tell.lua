-- Stores a person's message for a job's supervisor, or for one of its subtasks.
-- Returns 'stored', or why nothing could read it, or that a user has no room for it.
-- Keys: job, work, events.
require_whole()
local state = get(job, 'state')
if not state then return nil end
if get(job, 'message:' .. arg.id) then return 'stored' end
if SETTLED[state] then return state end
local work = key.work(job, arg.number)
local can_read = arg.number > 0 and arg.is_agent and not SETTLED[get(work, 'state')]
if not (can_read or arg.has_model) then return 'unreadable' end
if arg.quota and not admit_text(job, arg.quota, arg.text) then return {refused = 'bytes'} end

set(job, 'message:' .. arg.id, 1)
local event = emit(job, 'message_sent', {subtask = get(work, 'id'), text = arg.text, by = arg.by})
track_told(job, {event = event, is_users = arg.said and true})
leave_message(work, arg.text, event)
if arg.said and history_of(job) then note_said(job, arg.said) end
if arg.number > 0 and not can_read then pass_to_supervisor(work) end
return 'stored'
