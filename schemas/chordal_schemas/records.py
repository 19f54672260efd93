"""The kinds of Pydantic model used here."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainSerializer, model_validator

MOST_FIELDS = 100


def iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


Time = Annotated[datetime, PlainSerializer(iso, when_used="json")]


class Record(BaseModel):
    """Written by Chordal. Schemas are built on first use, which keeps the CLI's start short."""

    model_config = ConfigDict(defer_build=True, frozen=True)


class StrictRecord(Record):
    """Written by a person or a model, so an unknown field is a mistake."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, data: object) -> object:
        """Each unknown field would otherwise become an error of its own."""
        if isinstance(data, dict) and len(data) > MOST_FIELDS:
            known = ", ".join(field.alias or name for name, field in cls.model_fields.items())
            raise ValueError(f"has {len(data):,} fields, but takes only these: {known}.")
        return data


class YamlRecord(StrictRecord):
    """A key with nothing after it, or only comments, reads as null. It counts as left out."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data
