"""What shipping and refunds hand back. Nothing else of their work reaches another model."""

from typing import Literal, Self

import shop
from pydantic import BaseModel, ConfigDict, Field, model_validator


class Shipment(BaseModel):
    """Where an order is. Leave out what is not known."""

    model_config = ConfigDict(extra="forbid")

    order_id: str
    status: Literal["pending", "shipped", "delivered", "cancelled", "not_found"]
    tracking_id: str | None = None
    last_seen: str | None = None
    days_late: int | None = Field(default=None, ge=0)


class Refund(BaseModel):
    """A refund that the shop has paid."""

    order_id: str
    amount: float = Field(allow_inf_nan=False)
    currency: str

    # Any string or number could spell out a card, so each must equal the shop's own record. This
    # also catches an agent that reports a refund which it never made.
    @model_validator(mode="after")
    def is_in_the_ledger(self) -> Self:
        with shop.transaction() as db:
            recorded = db.execute(
                """SELECT 1 FROM refunds JOIN orders ON orders.id = order_id
                   WHERE order_id = ? AND refunds.cents / 100.0 = ? AND currency = ?""",
                (self.order_id, self.amount, self.currency),
            ).fetchone()
        if not recorded:
            raise ValueError("the shop has no such refund; copy the values from the receipt")
        return self


class RefundOutcome(BaseModel):
    """How a request for a refund ended. Give `refund` only if the outcome is refunded."""

    # The supervisor reads a failed attempt's error, so that must not quote the output. Unknown
    # fields are dropped rather than refused, because the refusal would name them.
    model_config = ConfigDict(hide_input_in_errors=True, extra="ignore")

    outcome: Literal["refunded", "already_refunded", "return_first", "not_found", "declined"]
    refund: Refund | None = None

    @model_validator(mode="after")
    def has_a_refund_only_if_refunded(self) -> Self:
        if (self.outcome == "refunded") != (self.refund is not None):
            raise ValueError("give `refund` if, and only if, the outcome is refunded")
        return self
