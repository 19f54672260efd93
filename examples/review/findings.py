"""What a worker hands back: one finding for each kind of problem, however often it occurs."""

from collections import defaultdict
from pathlib import PurePosixPath

from analysers import Hit
from pydantic import BaseModel
from rules import BY_CODE, RULES, SEVERITIES, Rule, Severity

# These two keep all the shards' outputs together within what a supervising model is shown.
MAX_PLACES = 3
MAX_DETAIL = 80


class Finding(BaseModel):
    severity: Severity
    problem: str
    codes: list[str]
    count: int
    at: list[str]
    detail: str

    @property
    def rule(self) -> Rule:
        return BY_CODE[self.codes[0]]

    @property
    def rank(self) -> tuple[int, int]:
        return SEVERITIES.index(self.severity), RULES.index(self.rule)


class ShardReview(BaseModel):
    specialty: str
    of: str
    files: int
    findings: list[Finding]


def from_hit(hit: Hit) -> Finding:
    rule = BY_CODE[hit.code]
    detail = " ".join((hit.source if rule.quote_line else hit.message).split())
    # Tests hold made-up passwords and risky calls on purpose, but they do have to run.
    excused = _is_test(hit.file) and rule.specialty != "syntax"
    return Finding(
        severity="low" if excused else rule.severity,
        problem=rule.problem,
        codes=[hit.code],
        count=1,
        at=[f"{hit.file}:{hit.line}"],
        detail=detail if len(detail) <= MAX_DETAIL else detail[: MAX_DETAIL - 3] + "...",
    )


def combine(findings: list[Finding]) -> list[Finding]:
    """Fold findings of the same problem into one, and put the most severe first."""
    groups: dict[Rule, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: (finding.rank, _place(finding.at[0]))):
        groups[finding.rule].append(finding)
    return [
        group[0].model_copy(
            update={
                "codes": sorted({code for finding in group for code in finding.codes}),
                "count": sum(finding.count for finding in group),
                "at": list(dict.fromkeys(at for one in group for at in one.at))[:MAX_PLACES],
            }
        )
        for group in groups.values()
    ]


def _place(at: str) -> tuple[str, int]:
    file, _, line = at.rpartition(":")
    return file, int(line)


def _is_test(file: str) -> bool:
    path = PurePosixPath(file)
    return (
        not {"test", "tests"}.isdisjoint(path.parts)
        or path.name.startswith("test_")
        or path.name.endswith(("_test.py", "conftest.py"))
    )
