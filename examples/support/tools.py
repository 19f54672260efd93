"""The agents' tools. No model chooses the customer: Chordal fills in `context` from the job."""

import re
import sqlite3
from datetime import UTC, date, datetime
from typing import Any

import shop

from chordal import NoEffectError


def list_orders(context: dict[str, Any]) -> list[dict[str, Any]]:
    """List the customer's orders, with the products in each."""
    with shop.transaction() as db:
        rows = db.execute(
            """SELECT id AS order_id, status, group_concat(name, ', ') AS products
               FROM orders LEFT JOIN items ON order_id = id WHERE customer = ? GROUP BY id""",
            (_customer(context),),
        )
        return [dict(row) for row in rows]


def track_order(order_id: str, context: dict[str, Any]) -> dict[str, Any]:
    """Say where one of the customer's orders is, and how many days late, if that is known."""
    with shop.transaction() as db:
        order = _own_order(db, order_id, context)
    days_late = None
    if order["due_on"] and order["status"] in {"pending", "shipped"}:
        days_late = max(0, (datetime.now(UTC).date() - date.fromisoformat(order["due_on"])).days)
    return {
        "order_id": order["id"],
        "status": order["status"],
        "tracking_id": order["tracking_id"],
        "last_seen": order["last_seen"],
        "days_late": days_late,
    }


def find_payment(order_id: str, context: dict[str, Any]) -> dict[str, Any]:
    """Say what the customer paid for an order, with which card, and whether it was refunded."""
    with shop.transaction() as db:
        order = _own_order(db, order_id, context)
        return {**_payment(db, order), "refunded": _refund_of(db, order) is not None}


def refund(
    order_id: str, amount: float, currency: str, context: dict[str, Any], idempotency_key: str
) -> dict[str, Any]:
    """Cancel an order that has not been delivered, and pay its full amount back.

    Args:
        order_id: The order to refund.
        amount: What the customer paid, such as 12.50.
        currency: The currency they paid in, such as EUR.
    """
    with shop.transaction() as db:
        order = _own_order(db, order_id, context)
        # The shop knows both, but asking for them puts the sum in front of whoever approves.
        if (shop.to_cents(amount), currency.upper()) != (order["cents"], order["currency"]):
            paid = f"{order['cents'] / 100:.2f} {order['currency']}"
            raise NoEffectError(f"Order {order['id']} can only be refunded in full: {paid}.")
        if earlier := _refund_of(db, order):
            if earlier["idempotency_key"] != idempotency_key:
                raise NoEffectError(f"Order {order['id']} has already been refunded.")
            # This very call was cut off after it paid, so it gets the receipt that it missed.
            return {"refund_id": earlier["id"], **_payment(db, order)}
        if order["status"] == "delivered":
            raise NoEffectError(f"Order {order['id']} was delivered. It must be returned first.")
        added = db.execute(
            "INSERT INTO refunds (idempotency_key, order_id, cents) VALUES (?, ?, ?)",
            (idempotency_key, order["id"], order["cents"]),
        )
        db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", (order["id"],))
        return {"refund_id": added.lastrowid, **_payment(db, order)}


def search_help(query: str) -> list[dict[str, Any]]:
    """Find up to three help articles, by a product's name and a few words about its problem."""
    with shop.transaction() as db:
        articles = [dict(row) for row in db.execute("SELECT title, advice FROM articles")]

    def shared_words(article: dict[str, Any]) -> int:
        return len(_words(query) & _words(article["title"]))

    return sorted(filter(shared_words, articles), key=shared_words, reverse=True)[:3]


def open_ticket(
    order_id: str, problem: str, context: dict[str, Any], idempotency_key: str
) -> dict[str, Any]:
    """Ask a technician to contact the customer about a product in one of their orders."""
    with shop.transaction() as db:
        order = _own_order(db, order_id, context)
        db.execute(
            "INSERT OR IGNORE INTO tickets (idempotency_key, order_id, problem) VALUES (?, ?, ?)",
            (idempotency_key, order["id"], problem),
        )
        ticket = db.execute(
            "SELECT id AS ticket_id, order_id FROM tickets WHERE idempotency_key = ?",
            (idempotency_key,),
        )
        return dict(ticket.fetchone())


def _customer(context: dict[str, Any] | None) -> str:
    customer = (context or {}).get("customer")
    if not isinstance(customer, str):
        raise NoEffectError(
            'The job names no customer. Its --context must hold {"customer": "ID"}.'
        )
    return customer


def _own_order(db: sqlite3.Connection, order_id: str, context: dict[str, Any]) -> sqlite3.Row:
    order: sqlite3.Row | None = db.execute(
        "SELECT * FROM orders WHERE customer = ? AND ltrim(id, '#') = ?",
        (_customer(context), order_id.strip().lstrip("#").upper()),
    ).fetchone()
    if order is None:
        # The same words whether or not it exists, so nobody learns of another's orders.
        raise NoEffectError(f"This customer has no order {order_id}.")
    return order


def _payment(db: sqlite3.Connection, order: sqlite3.Row) -> dict[str, Any]:
    method = db.execute("SELECT * FROM payment_methods WHERE id = ?", (order["payment_method"],))
    return {
        "order_id": order["id"],
        "amount": order["cents"] / 100,
        "currency": order["currency"],
        "card": dict(method.fetchone()),
    }


def _refund_of(db: sqlite3.Connection, order: sqlite3.Row) -> sqlite3.Row | None:
    rows = db.execute("SELECT * FROM refunds WHERE order_id = ?", (order["id"],))
    return next(rows, None)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower())) - {"will", "with", "over"}
