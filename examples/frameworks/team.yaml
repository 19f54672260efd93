name: frameworks
description: A help desk whose agents were written for three frameworks.
supervisor:
  instructions: >-
    Have triage sort the request, and have orders look its order up. Ask refunds only if the customer
    wants money back. Then answer the customer.
workers:
  triage:
    description: Sorts a customer's request by topic and urgency.
    agent: triage.py:agent
  orders:
    description: Says where an order is, and what it cost.
    agent: orders.py:graph
    repeatable_tools: [find_order]
  refunds:
    description: Pays an order back, once a person approves.
    agent: refunds.py:agent
limits: {tokens: 200000}
