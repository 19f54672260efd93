name: invoices
supervisor:
  plan: booking.py:plan
  merge: ledger.py:merge
  allow_failures: "10%"
workers:
  extract:
    description: Reads one invoice.
    instructions: >
      Copy the invoice's fields exactly as it gives them, even if they do not add up. The supplier
      is who sent it. A credit note's amounts are negative.
    output: booking.py:Invoice
    cache: true
  validate:
    description: Checks one invoice's sums.
    function: booking.py:validate
    approval: booking.py:is_large
    repeatable: true   # It only checks. With `approval`, the default would be false.
schedules:
  nightly: {cron: "0 2 * * *", goal: Book the invoices, workspace: books}
