name: review
supervisor:
  plan: review.py:plan
  merge: report.py:merge
workers:
  syntax:
    description: Finds Python files that do not compile, and code that fails as soon as it runs.
    function: review.py:syntax
  security:
    description: Finds injection, unsafe loading, weak cryptography and secrets in Python code.
    function: review.py:security
  performance:
    description: Finds blocked event loops, leaks and wasted work in Python code.
    function: review.py:performance
  practices:
    description: Finds hidden errors, shared state and tangled functions in Python code.
    function: review.py:practices
