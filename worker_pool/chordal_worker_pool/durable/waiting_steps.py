"""The steps that wait: for a person's answer, for a time, or for an event."""

from chordal_cluster import secrets
from chordal_cluster.steps.tool_calls import Pending
from chordal_cluster.store import waits
from chordal_cluster.store.proposals import NewRequest
from chordal_schemas.text import as_text
from chordal_worker_pool.durable.messages import Question, Wait
from chordal_worker_pool.durable.recorded import RecordedStep
from chordal_worker_pool.worker import Attempt


def ask(attempt: Attempt, question: Question, recorded: RecordedStep) -> Pending:
    """Its value is the `Resolution`, less what only staff may see."""
    step = recorded.step
    if (said := attempt.journal.resolutions.get(about := f"step:{step.number}")) is None:
        # A question is the one kind of request that a customer's own token can answer.
        is_hidden = question.kind == "question" and question.is_for_staff and attempt.settings.scope
        kind, given = "escalation" if is_hidden else question.kind, step.arguments
        return NewRequest(
            about, kind, step.text, question.tool, given, given=given, parameters=question.schema
        )
    value = said.model_dump(include={"verdict", "text", "arguments"})
    worked = said.verdict in ("answered", "approved")
    text = said.text if said.verdict == "answered" else f"It was {said.verdict}. {said.text}"
    recorded.end(
        attempt.journal, "worked" if worked else "not_run", secrets.hide(text.strip()), value
    )
    return None


async def wait(
    attempt: Attempt, step: Wait, recorded: RecordedStep, others: list[RecordedStep]
) -> None:
    """Raises `Awaited` until it is over. `others` are the waits for the same event."""
    number, wanted = recorded.step.number, waits.next_number((e.result for e in others), step.event)
    event = await waits.look(attempt.lease, f"step:{number}", step.event, wanted, step.seconds)
    text = secrets.hide(as_text(event["data"])) if event else "The time is up."
    recorded.end(attempt.journal, "worked", text, event)


def described(step: Wait) -> str:
    if step.event is None:
        return f"a sleep of {step.seconds:g} s"
    return f'a wait for the event "{step.event}"'
