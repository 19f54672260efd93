"""The state of every job, in Redis. Each change is one Lua script.

A folder holds one subject: its scripts, and the typed functions that run them. No other code names
a script. `lib/` has the Lua that scripts share, and `redis/scripts.py` explains their flags.
"""
