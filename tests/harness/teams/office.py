"""A back office for the console's tests: it reads invoices, pays them, and helps customers."""

import re

from harness.files import pdf
from harness.model import call, delegate, finish, subtask
from harness.packs import reading

TEAM = """
name: office
description: Reads and pays invoices, and helps the customers of a lamp shop.
web: {allow: [lamps.example]}
models:
  small: {name: small, base_url: MODEL_URL/v1, usd_per_million_tokens: {input: 10, output: 40}}
  large: {name: large, base_url: MODEL_URL/v1, usd_per_million_tokens: {input: 50, output: 200}}
supervisor: {model: large}
workers:
  reader: {description: Reads documents., model: small, tries: 1}
  payer:
    description: Pays invoices.
    model: small
    tools: [{use: "tools.py:pay_invoice", approval: true}]
  refunds:
    description: Refunds orders.
    model: small
    tools: [{use: "tools.py:refund", approval: true}]
  booking: {function: "tools.py:book", approval: true}
  check: {function: "tools.py:check", tries: 1}
  echo: {function: "tools.py:echo"}
  summary: {function: "tools.py:summary"}
  slow: {function: "tools.py:slow"}
"""
CODE = """
from typing import Annotated, Literal
from pydantic import Field

def pay_invoice(
    supplier: str,
    euros: Annotated[float, Field(description="With tax")],
    invoice: str,
    method: Literal["transfer", "card"] = "transfer",
    urgent: bool = False,
) -> str:
    mark("paid", f"{supplier} {euros} {method} {urgent}")
    return "Paid."

def refund(order_id: str, euros: int) -> str:
    return f"Refund {mark('refund', f'{order_id} {euros}')} was made."

def book(assignment):
    return mark("booked", assignment.input["number"])

def check(assignment):
    number = assignment.input["number"]
    if number % 143 == 1 and not (HERE / "mended.released").exists():
        raise ValueError(f"Invoice {number} has no total.")
    return {"doubled": number * 2}

def echo(assignment):
    return assignment.input

def summary(assignment):
    count = len(list(Path(assignment.workspace).glob("*.txt")))
    Path(assignment.workspace, "totals.csv").write_text(f"files\\n{count}\\n")

def slow(assignment):
    mark("slow")
    hold(f"slow{assignment.input or ''}")
    return "Slowly."
"""
SUPPLIERS = ["Brightwick Ltd", "Lumen Works", "Nordlicht GmbH", "Shade and Base", "Wire Depot"]
EACH = {"id": "rows", "each": "$input"}


def invoices(count):
    return [
        {"number": n, "supplier": SUPPLIERS[n % 5], "euros": 100 + n * 37 % 900}
        for n in range(1, count + 1)
    ]


def invoice_pdf(invoice):
    title = pdf.text(50, 730, f"Invoice {invoice['number']}", 22)
    lines = [("Supplier", invoice["supplier"]), ("Total", f"{invoice['euros']} EUR")]
    return pdf.pdf(title + pdf.text(50, 690, "To the lamp shop") + pdf.rows(*lines, top=650))


def goal_in(asked):
    return re.findall(r"(?m)^Goal:\s*(.*)", asked.prompt)[-1]


def supervise(asked):
    """The goal's first word says what it does."""
    verb, _, rest = goal_in(asked).partition(" ")
    if verb == "Fail":
        return finish("That is beyond us.", success=False)
    if verb == "Ask":
        return finish(asked.results[0]) if asked.step else call("ask", question="Which colour?")
    if "No subtask has run" in str(asked.results[-1:]):
        return delegate(subtask("a", "echo"))
    if verb not in ("Refund", "Wait"):
        return finish(rest if verb == "Say" else "Done.")
    if asked.step:
        return finish(f"That is settled: {rest}")
    return delegate(subtask("a", "slow" if verb == "Wait" else "refunds", f"Refund {rest}"))


def read(text):
    if "Invoice 13" in text:
        return {"give_up": "The total cannot be read."}
    supplier = next(each for each in SUPPLIERS if each in text)
    return {"supplier": supplier, "total": int(re.search(r"(\d+) EUR", text)[1])}


def work(asked):
    if asked.step:
        return asked.last
    if asked.prompt.startswith("Refund"):
        return call("refund", order_id=asked.prompt.split()[1], euros=40)
    if asked.prompt.startswith("Pay"):
        name, euros = asked.prompt.split()[1:3]
        return call("pay_invoice", supplier="Lumen Works", euros=float(euros), invoice=name)
    return reading(read)(asked)


def script(model):
    model.supervisor, model.worker = supervise, work
