"""`decide` as a table, and over random histories."""

import dataclasses
import random

import pytest

from chordal_cluster.steps.decide import (
    Ask,
    Asked,
    Call,
    KeepAsking,
    Refuse,
    Replay,
    Run,
    Tool,
    Wait,
    decide,
)
from chordal_schemas.effects import Earlier

TOOLS = {
    "plain": Tool(),
    "approval": Tool(declared=True),
    "keyed": Tool(declared=True, keyed=True),
    "allow": Tool(declared=True, keyed=True, allows_duplicates=True),
    "lookup": Tool(repeatable=True, declared=True),
    "bash": Tool(replayable=False),
}
# The record, and then what happens to a call of each of those tools whose rule lets it run.
TABLE = """
nothing                        | run    run    run    run    run    run
running line                   | wait   wait   wait   wait   wait   wait
running family                 | run    wait   wait   run    run    run
rejected family                | ask    ask    ask    ask    ask    ask
done line                      | replay replay again  again  run    run
done family                    | run    ask    ask    run    run    run
done attempt                   | run    ask    ask    run    run    run
unknown family                 | run    doubt  doubt  run    run    run
unknown line                   | doubt  doubt  again  again  doubt  doubt
unknown attempt                | doubt  doubt  again  again  doubt  doubt
unknown attempt other          | run    doubt  doubt  doubt  run    run
unknown line other             | run    doubt  doubt  doubt  run    run
unknown family other           | run    run    run    run    run    run
failed attempt                 | run    run    run    run    run    run
failed family                  | run    run    run    run    run    run
done line, rejected line       | ask    ask    ask    ask    ask    ask
rejected line, done line       | replay replay again  again  run    run
done family, done line         | replay replay again  again  run    run
done family, unknown line      | doubt  doubt  doubt  again  doubt  doubt
done line, running family      | replay wait   wait   again  run    run
"""


def record_of(text, tool):
    entries = [each.split() for each in text.split(",") if each.strip() != "nothing"]
    return [
        Earlier(number, state, where, same=not other, keyed=tool.keyed)
        for number, (state, where, *other) in enumerate(entries, 1)
    ]


def word_for(decision):
    match decision:
        case Run(again=again):
            return "again" if again else "run"
        case Ask(unknown=unknown):
            return "doubt" if unknown else "ask"
    return type(decision).__name__.lower()


@pytest.mark.parametrize("row", TABLE.strip().splitlines())
def test_the_table(row):
    record, expected = row.split("|")
    found = [word_for(decide(Call(), t, record_of(record, t), None)) for t in TOOLS.values()]
    assert found == expected.split()


DONE, UNKNOWN = Earlier(1, "done", "line"), Earlier(1, "unknown", "attempt")
ELSEWHERE = Earlier(1, "done", "family")
WITHDRAWN = Earlier(1, "rejected", "attempt", withdrawn=True)
CORRECTED = Earlier(1, "done", "line", keyed=True, corrected=True)
OTHER_TURN = dataclasses.replace(WITHDRAWN, where="family", in_this_job=False)


@pytest.mark.parametrize(
    ("call", "record", "asked", "decision"),
    [
        (Call(needs_approval=True), [], None, Ask([])),
        (Call(needs_approval=True), [], Asked("approved"), Run(None, [])),
        (Call(needs_approval=True), [DONE], None, Replay(DONE)),
        (Call(), [], Asked(None), KeepAsking()),
        (Call(), [DONE], Asked("expired"), Refuse("expired")),
        (Call(), [ELSEWHERE], Asked("approved"), Ask([ELSEWHERE])),
        (Call(), [ELSEWHERE], Asked("approved", [1]), Run(None, [])),
        (Call(), [UNKNOWN], Asked("approved"), Ask([UNKNOWN], UNKNOWN)),
        (Call(), [UNKNOWN], Asked("approved", [1]), Run(None, [1])),
        (Call(), [CORRECTED], None, Replay(CORRECTED)),
        (Call(occurrence=1), [DONE], None, Ask([DONE])),
        (Call(may_replay=False), [DONE], None, Ask([DONE])),
        (Call(), [WITHDRAWN], None, Refuse("withdrawn")),
        (Call(), [OTHER_TURN], None, Ask([OTHER_TURN])),
    ],
)
def test_verdicts_rules_and_turns(call, record, asked, decision):
    assert decide(call, TOOLS["keyed"], record, asked) == decision


@dataclasses.dataclass
class Made:
    """What really happened, as the bank knows it."""

    arguments: str
    line: int
    attempt: int
    state: str
    superseded: bool = False


class History:
    """Three lines make calls at random, and a person gives verdicts at random, often late."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.tool = TOOLS[self.random.choice(["plain", "approval", "keyed", "allow"])]
        self.made, self.attempts, self.pending = [], [0, 0, 0], {}
        self.had = {}
        self.decided = set()

    def record(self, arguments, line):
        def where(each):
            if each.line != line:
                return "family"
            return "attempt" if each.attempt == self.attempts[line] else "line"

        return [
            Earlier(
                n,
                e.state,
                where(e),
                e.arguments == arguments,
                keyed=self.tool.keyed,
                superseded=e.superseded,
            )
            for n, e in enumerate(self.made)
            if e.arguments == arguments or e.state == "unknown"
        ]

    def step(self):
        line = self.random.randrange(3)
        for each in self.made:
            if each.state == "running" and self.random.random() < 0.5:
                each.state = self.random.choice(["done", "done", "unknown", "failed"])
        if self.random.random() < 0.15:
            self.attempts[line] += 1
            self.pending.pop(line, None)
        arguments, asked = self.pending.pop(line, (self.random.choice("xy"), None))
        place = arguments, line, self.attempts[line]
        call = Call(self.had.get(place, 0), self.tool.declared and self.random.random() < 0.2)
        decision = decide(call, self.tool, self.record(arguments, line), asked)
        self.decided.add(word_for(decision))
        match decision:
            case Ask(earlier, unknown):
                self.ask(arguments, line, earlier, unknown)
            case Wait(effect):
                assert self.made[effect.number].state == "running"
                self.pending[line] = arguments, asked
            case Replay(effect) | Run(again=Earlier() as effect):
                before = self.made[effect.number]
                assert (before.arguments, before.line) == (arguments, line)
                assert before.state == "done" or (self.tool.keyed and before.state == "unknown")
                assert self.tool.keyed or isinstance(decision, Replay)
                self.had[place] = self.had.get(place, 0) + 1
            case Run(supersedes=supersedes):
                self.check_new(arguments, line, asked, call)
                for number in supersedes:
                    assert self.made[number].arguments == arguments
                    self.made[number].superseded = True
                self.made.append(Made(*place, "running"))
                self.had[place] = self.had.get(place, 0) + 1

    def ask(self, arguments, line, earlier, unknown):
        if self.random.random() < 0.6:
            self.pending[line] = arguments, Asked("approved", [each.number for each in earlier])
        elif unknown:
            self.made[unknown.number].state = self.random.choice(["done", "failed"])
        else:
            self.made.append(Made(arguments, line, self.attempts[line], "rejected"))

    def check_new(self, arguments, line, asked, call):
        """The promises, said without `decide`."""
        assert asked or not call.needs_approval
        unseen = [e for n, e in enumerate(self.made) if not (asked and n in asked.shown)]
        same = [each for each in unseen if each.arguments == arguments]
        if self.tool.declared and not self.tool.allows_duplicates:
            paid = [e for e in same if e.state in ("done", "running", "unknown")]
            assert not paid, "it may pay twice"
        for each in unseen if self.tool.declared else same:
            was_run_again = each.superseded and each not in same
            assert each.line != line or each.state != "unknown" or was_run_again
        if not asked and not any(each.line == line and each.state != "rejected" for each in same):
            assert "rejected" not in [each.state for each in same]


def test_no_random_history_pays_twice_or_follows_an_unknown_without_a_person():
    decided = set()
    for seed in range(600):
        history = History(seed)
        for _ in range(40):
            history.step()
        decided |= history.decided
    assert decided == {"run", "again", "replay", "wait", "ask", "doubt"}


@pytest.mark.parametrize("row", TABLE.strip().splitlines())
@pytest.mark.parametrize("asked", [None, Asked("approved"), Asked("approved", backup=1)])
def test_a_restored_job_starts_no_new_effect_until_a_person_who_knows_of_that_approves(row, asked):
    for tool in TOOLS.values():
        record = record_of(row.partition("|")[0], tool)
        usual, restored = (decide(Call(backup=at), tool, record, asked) for at in (None, 2))
        if word_for(usual) == "run" and not tool.repeatable:
            assert isinstance(restored, Ask) and (restored.since_backup or restored.unknown)
        else:
            assert type(restored) is type(usual)
        knowing = Asked("approved", backup=2)
        assert decide(Call(backup=2), tool, record, knowing) == decide(
            Call(), tool, record, knowing
        )
