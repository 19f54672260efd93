# To add a language, translate this file, and name it by the language's code.
skip: Skip to the content
sign_in: Sign in
sign_out: Sign out
sign_out_unsent: A message has not been sent yet. Sign out, and lose it?
token: Token
paste_token: Paste the token that you were given.
bad_token: This token or link is not valid, or no longer. Ask for a new one.
cut_off: Cut off from the server. What you see may be out of date. Trying again…
not_found: This page does not exist, or no longer.
trouble: That did not work. Please try again in a moment.
latest: Show the latest
chat: Chat
conversation: The conversation
new_chat: New chat
chats: All chats
no_chats: No earlier chats.
older: Older
newest: Newest
earlier_messages: Earlier messages
latest_messages: Latest messages
welcome: How can we help?
you: You
assistant: AI assistant
staff: staff
about: About
message: Message
write: Write a message
send: Send
attach: Attach
remove: Remove
stop: Stop
really_stop: Stop this? It cannot be started again.
still_open: Still open
sending: Sending…
unsent: Not sent yet. It will be sent once the connection is back.
attach_again: This message may not have been sent. If it is not above, attach its files again and send it.
too_large: This was not sent, because it is too large. Files may have {mb} MB in all.
too_many: This was not sent, because you have reached a limit. Please wait for your earlier messages, or try again later.
refused: This could not be sent. If it has files, check that each has a plain name of its own.
left_out: Not taken, because it may hold a password
working: Working on it…
next: This is next in line.
checked: A person is checking this. The outcome will show here, and you can keep writing meanwhile.
later: This goes on later. The outcome will show here.
paused: This is on hold until one of our staff looks at it.
budget_scope: Your allowance is used up. This goes on by itself at
budget_team: This service's shared allowance is used up. This goes on by itself at
budget_too_small: The allowance is too small for this. It goes on if the allowance is raised.
failed: Sorry, we could not finish this.
cancelled: This was stopped.
done: This is done.
partly: Some of this could not be done.
already_done: Already done
not_known: We do not know yet whether this was done
files: Files
no_files: There are no files.
download: Download
back: Back to the chat
