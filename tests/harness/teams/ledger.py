"""The team that the deployments' tests run. It marks each input, and holds the slow one."""

TEAM = """
name: ledger
supervisor: {merge: collect}
workers:
  clerk: {description: Writes., function: tools.py:write}
"""
CODE = """
def write(assignment):
    mark("written", assignment.input)
    if assignment.input == "slow":
        hold("slow")
    return assignment.input
"""
