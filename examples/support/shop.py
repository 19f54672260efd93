"""A small shop in SQLite, at SHOP_DB or else beside this file. It is created on first use.

`python shop.py load PATH` adds the orders of a tau-bench retail db.json.
"""

import argparse
import json
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

TABLES = (
    """CREATE TABLE payment_methods (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, brand TEXT, last_four TEXT, expires TEXT)""",
    """CREATE TABLE orders (
        id TEXT PRIMARY KEY, customer TEXT NOT NULL, status TEXT NOT NULL,
        cents INTEGER NOT NULL, currency TEXT NOT NULL,
        payment_method TEXT NOT NULL REFERENCES payment_methods,
        tracking_id TEXT, last_seen TEXT, due_on TEXT)""",
    "CREATE INDEX orders_by_customer ON orders (customer)",
    "CREATE TABLE items (order_id TEXT NOT NULL REFERENCES orders, name TEXT NOT NULL)",
    """CREATE TABLE refunds (
        id INTEGER PRIMARY KEY, idempotency_key TEXT UNIQUE,
        order_id TEXT NOT NULL UNIQUE REFERENCES orders, cents INTEGER NOT NULL)""",
    """CREATE TABLE tickets (
        id INTEGER PRIMARY KEY, idempotency_key TEXT NOT NULL UNIQUE,
        order_id TEXT NOT NULL REFERENCES orders, problem TEXT NOT NULL)""",
    "CREATE TABLE articles (title TEXT NOT NULL, advice TEXT NOT NULL)",
)

SAMPLE_DATA = (
    """INSERT INTO payment_methods VALUES
        ('card_kq7vzt', 'credit_card', 'visa', '4242', '08/31'),
        ('card_mw3xhd', 'credit_card', 'mastercard', '4444', '11/30')""",
    """INSERT INTO orders VALUES
        ('A-77192', 'c-1001', 'shipped', 4700, 'EUR', 'card_kq7vzt',
            'TRK-530186', 'Held at the Leipzig depot', date('now', '-6 days')),
        ('A-76810', 'c-1001', 'delivered', 8900, 'EUR', 'card_kq7vzt',
            'TRK-529033', 'Handed over at the door', date('now', '-20 days')),
        ('A-77305', 'c-1002', 'pending', 12950, 'EUR', 'card_mw3xhd',
            NULL, NULL, date('now', '+4 days'))""",
    """INSERT INTO items VALUES
        ('A-77192', 'Desk Lamp'), ('A-76810', 'Headphones'), ('A-77305', 'Mechanical Keyboard')""",
    """INSERT INTO articles VALUES
        ('Headphones will not pair over Bluetooth',
            'Forget them on the phone, hold the power button for ten seconds, then pair again.'),
        ('Headphones will not charge',
            'Clean the socket, then charge from a wall plug for half an hour.'),
        ('Desk lamp flickers', 'Use the adapter that came with it, on a socket with no dimmer.'),
        ('Mechanical keyboard repeats or misses keys',
            'Unplug it, pull the switch out, straighten its pins and press it back in.')""",
)


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    path = Path(os.environ.get("SHOP_DB") or Path(__file__).with_name("shop.db"))
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA foreign_keys = ON")
        # Locking before the first read stops two workers from both finding the shop missing, or
        # an order unrefunded.
        db.execute("BEGIN IMMEDIATE")
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            for statement in (*TABLES, *SAMPLE_DATA):
                db.execute(statement)
            db.commit()
            db.execute("BEGIN IMMEDIATE")
        yield db


def to_cents(amount: float) -> int:
    return round(amount * 100)


def load(path: Path) -> int:
    """Add the file's orders and count the new ones. Those already in the shop stay as they are."""
    data = json.loads(path.read_bytes())
    with transaction() as db:
        for user in data["users"].values():
            for method in user["payment_methods"].values():
                db.execute(
                    "INSERT OR IGNORE INTO payment_methods VALUES (?, ?, ?, ?, NULL)",
                    (method["id"], method["source"], method.get("brand"), method.get("last_four")),
                )
        known = {row["id"] for row in db.execute("SELECT id FROM orders")}
        new = [order for order in data["orders"].values() if order["order_id"] not in known]
        for order in new:
            _add_order(db, order)
    return len(new)


def _add_order(db: sqlite3.Connection, order: dict[str, Any]) -> None:
    order_id, history = order["order_id"], order["payment_history"]
    cents = {"payment": 0, "refund": 0}
    for entry in history:
        cents[entry["transaction_type"]] += to_cents(entry["amount"])
    tracking = [number for parcel in order["fulfillments"] for number in parcel["tracking_id"]]
    db.execute(
        "INSERT INTO orders VALUES (?, ?, ?, ?, 'USD', ?, ?, NULL, NULL)",
        (
            order_id,
            order["user_id"],
            "shipped" if order["status"] == "processed" else order["status"],
            cents["payment"],
            history[0]["payment_method_id"],
            ", ".join(tracking) or None,
        ),
    )
    db.executemany(
        "INSERT INTO items VALUES (?, ?)", [(order_id, item["name"]) for item in order["items"]]
    )
    if cents["refund"]:
        db.execute(
            "INSERT INTO refunds (order_id, cents) VALUES (?, ?)", (order_id, cents["refund"])
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["load"])
    parser.add_argument("path", type=Path, help="a tau-bench retail db.json")
    path = parser.parse_args().path
    try:
        print(f"Loaded {load(path)} new orders.")
        return
    except OSError as error:
        problem = f"Cannot read {path}: {error.strerror}."
    except sqlite3.OperationalError as error:
        problem = f"Cannot write to the shop: {error}. Check SHOP_DB."
    except (ValueError, LookupError, TypeError, AttributeError, sqlite3.Error) as error:
        problem = f"{path} is not a tau-bench retail db.json ({type(error).__name__}: {error})."
    print(f"{problem} Nothing was loaded.", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
