"""Search over a team's files, by keyword and by meaning.

`indexing` cuts files into passages and keeps them in Redis. `retrieval` searches this machine's
`replica` of that. Only `retrieval` and `embedding.calls` are cheap to import.
"""
