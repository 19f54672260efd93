import pytest
from pydantic import TypeAdapter

from chordal_schemas import events

COMMON = {"id": "1-0", "at": "2026-01-02T03:04:05Z"}


@pytest.mark.parametrize(
    ("own", "model"),
    [
        ({"kind": "tool_call", "tool": "t", "outcome": "worked", "later": 1}, events.ToolCalled),
        ({"kind": "job_done"}, events.JobChanged),
        ({"kind": "from_the_future", "size": 3}, events.Event),
    ],
)
def test_an_event_keeps_exactly_its_fields_even_where_only_event_is_declared(own, model):
    event = events.parse(COMMON | own)
    assert type(event) is model
    assert {"kind": event.kind, **event.model_extra} == own
    (dumped,) = TypeAdapter(list[events.Event]).dump_python([event], mode="json")
    assert dumped == event.model_dump(mode="json") == own | {"id": "1-0", "at": dumped["at"]}
    assert events.parse(dumped) == event
