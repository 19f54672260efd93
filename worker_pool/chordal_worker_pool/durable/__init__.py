"""Durable steps, for functions and for other frameworks' agents.

The team's code runs where it always does: on a thread, on the team's event loop, or in a process
of its own. Its `client` sends each step as one of the `messages`, over a `channel`, to the `runner`
on Chordal's loop. That answers from the journal, or has the client perform the step, or parks.
"""
