"""The steps that a journal holds, and which of them is the one that code now asks for."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from chordal_cluster.store.journal import Journal
from chordal_cluster.store.tool_history import ToolCallRecord
from chordal_schemas.journal import Call, Entry, Outcome, Reply, Result, Started, Step
from chordal_schemas.text import as_text, clip

CANCELLED = {"cancelled": True}
"""The value of a step that its code stopped waiting for."""
UNFINISHED = {"unfinished": True}
"""That of a step which has stopped with no effect, and is taken again when its code next runs."""


@dataclass(eq=False)
class RecordedStep:
    step: Step
    outcome: Result | Reply | None = None
    starts: int = 0
    began_at: int = 0
    ended_at: int = 0
    """Positions in the journal."""
    taken_as: int = 0
    """The id under which this run's code last asked for it."""

    @property
    def result(self) -> Result | None:
        return self.outcome if isinstance(self.outcome, Result) else None

    @property
    def has_failed(self) -> bool:
        return bool(self.result and not self.result.succeeded)

    @property
    def was_cancelled(self) -> bool:
        return bool(self.result and self.result.value == CANCELLED)

    @property
    def is_irreversible(self) -> bool:
        """It may have had an effect, or it has cost a person's time or a wait."""
        if self.step.does in ("question", "wait"):
            return True
        is_known_to_be_void = self.result and self.has_failed and not self.result.unsure
        was_replayed = self.result and self.result.outcome == "replayed"
        return bool(was_replayed or (self.starts and not is_known_to_be_void))

    @property
    def is_expected(self) -> bool:
        """Code that runs again must take it."""
        return self.is_irreversible or self.outcome is not None

    def end(
        self, journal: Journal, outcome: Outcome, text: str, value: dict[str, Any] | None
    ) -> None:
        self.outcome = Result(call=self.step.number, text=text, outcome=outcome, value=value)
        journal.defer(self.outcome)

    def as_tool_call(self, attempt: int) -> ToolCallRecord:
        call, number = Call(tool=self.step.name, arguments=self.step.arguments), self.step.number
        return ToolCallRecord(call, number, number, attempt, self.starts, result=self.result)


class RecordedSteps:
    """A new attempt keeps all up to the last irreversible step, and takes the rest afresh.

    Otherwise a model, a clock or a random number could make it pay again, with other arguments.
    """

    def __init__(self, journal: Sequence[Entry], attempt: int) -> None:
        self._steps: dict[int, RecordedStep] = {}
        self._last_number, read_up_to = 0, 0
        for position, entry in enumerate(journal):
            if isinstance(entry, Step) and entry.attempt > read_up_to:
                self._begin_attempt()
                read_up_to = entry.attempt
            self._read(position, entry)
        if attempt > read_up_to:
            self._begin_attempt()
        self._reopen_failures(only_without_harm=True)
        self._untaken: defaultdict[str, dict[int, RecordedStep]] = defaultdict(dict)
        """By scope, those that are expected."""
        self._by_digest: defaultdict[tuple[str, str], deque[RecordedStep]] = defaultdict(deque)
        self._rewound: dict[RecordedStep, str] = {}
        """Those that may be taken once more, each within a branch."""
        self._by_name: defaultdict[tuple[str, str], list[RecordedStep]] = defaultdict(list)
        for each in self._steps.values():
            self._by_digest[each.step.scope, each.step.digest].append(each)
            self._by_name[_name_of(each.step)].append(each)
            if each.is_expected:
                self._untaken[each.step.scope][each.step.number] = each

    def _read(self, position: int, entry: Entry) -> None:
        match entry:
            case Step(number=number):
                step = self._steps.setdefault(number, RecordedStep(entry, began_at=position))
                step.step, step.outcome = entry, None
                self._last_number = max(self._last_number, number)
            case Started(call=number) if number in self._steps:
                self._steps[number].starts += 1
            case Result(call=number) | Reply(step=int(number)) if number in self._steps:
                self._steps[number].outcome, self._steps[number].ended_at = entry, position

    def _begin_attempt(self) -> None:
        last = max(
            (e.ended_at or e.began_at for e in self._steps.values() if e.is_irreversible),
            default=-1,
        )
        self._steps = {n: each for n, each in self._steps.items() if each.began_at <= last}
        self._reopen_failures(only_without_harm=False)

    def _reopen_failures(self, only_without_harm: bool) -> None:
        """Unless a step began afterwards, which shows that the code went on from that failure."""
        last = max((each.began_at for each in self._steps.values()), default=0)
        for each in self._steps.values():
            is_harmless = each.step.does == "model" or each.was_cancelled
            is_open = is_harmless or (not only_without_harm and each.step.does == "tool")
            is_unfinished = each.result and each.result.value == UNFINISHED
            if is_unfinished or (each.has_failed and each.ended_at > last and is_open):
                each.starts, each.outcome = each.starts * each.is_irreversible, None

    @property
    def has_any(self) -> bool:
        return bool(self._steps)

    def take(self, step: Step) -> RecordedStep | None:
        """Of steps that are the same, the first that has not been taken."""
        if same := self._by_digest.get((step.scope, step.digest)):
            self._rewound.pop(same[0], None)
            return self._taken(same[0])
        for each, branch in self._rewound.items():
            if each.step.digest == step.digest and step.branch.startswith(branch):
                del self._rewound[each]
                return each
        return None

    def alike(self, step: Step) -> RecordedStep | None:
        """The next that is expected, if only instructions or a clock tell it from `step`."""
        first = self.expected(step.scope)
        return first if first and step.likeness and first.step.likeness == step.likeness else None

    def take_alike(self, step: Step) -> RecordedStep | None:
        return self._taken(found) if (found := self.alike(step)) else None

    def _taken(self, found: RecordedStep) -> RecordedStep:
        self._by_digest[found.step.scope, found.step.digest].remove(found)
        self._untaken[found.step.scope].pop(found.step.number, None)
        return found

    def rewind(self, branch: str, since: int) -> None:
        """For code that starts over within a run. It keeps what a new attempt would.

        That includes the steps of its subgraphs which finished in an earlier run.
        """
        steps = [
            each
            for each in self._steps.values()
            if each.step.branch.startswith(branch)
            if each.taken_as > since or not (each.taken_as or each.step.branch == branch)
        ]
        while steps and not steps[-1].is_irreversible:
            steps.pop()
        self._rewound |= {each: branch for each in steps if each.outcome and not each.has_failed}

    def expected(self, scope: str) -> RecordedStep | None:
        """The first that was taken in that scope before, and not yet in this run."""
        return next(iter(self._untaken[scope].values()), None)

    def add(self, step: Step) -> RecordedStep:
        self._last_number += 1
        added = RecordedStep(step.model_copy(update={"number": self._last_number}))
        self._by_name[_name_of(step)].append(added)
        self._steps[self._last_number] = added
        return added

    def model_calls(self, own: RecordedStep) -> int:
        """How many of its attempt's came before this one."""
        steps = (each.step for each in self._steps.values() if each.step.does == "model")
        return sum(e.attempt == own.step.attempt and e.number < own.step.number for e in steps)

    def like(self, step: Step) -> list[RecordedStep]:
        """All calls of its tool with its arguments, or all waits for its event."""
        return self._by_name[_name_of(step)]


def _name_of(step: Step) -> tuple[str, str]:
    return step.does, step.name if step.does == "wait" else step.digest


def described(step: Step) -> str:
    match step.does:
        case "tool":
            return f'the step "{clip(step.name, 80)}" with {clip(as_text(step.arguments), 200)}'
        case "model":
            return f'a model call ("{clip(step.text, 200)}")' if step.text else "a model call"
        case "question":
            return f'the question "{clip(step.text, 200)}"'
    return step.text or f'"{step.name}"'
