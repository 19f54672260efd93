# The plan names no worker, so the pairs are dealt round-robin over these two.
name: arithmetic-mixed
supervisor:
  plan: tools.py:plan
  merge: tools.py:total
workers:
  adder: {description: Adds a and b., function: tools.py:add}
  multiplier: {description: Multiplies a by b., function: tools.py:multiply}
