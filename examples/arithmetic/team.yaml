# Every pair goes to the adder. No model is called.
name: arithmetic
supervisor:
  plan: tools.py:plan
  merge: tools.py:total
workers:
  adder: {description: Adds a and b., function: tools.py:add}
