"""The two kinds of Pydantic model used here."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Written by Chordal. Schemas are built on first use, which keeps the CLI's start short."""

    model_config = ConfigDict(defer_build=True, frozen=True)


class StrictRecord(Record):
    """Written by a person or a model, so an unknown field is a mistake."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
