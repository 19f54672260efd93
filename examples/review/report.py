"""The merge: every shard's findings as one ranked report, a screen long."""

from collections import Counter
from typing import Any

from findings import Finding, ShardReview, combine
from rules import COMPILE, SPECIALTIES

MAX_PROBLEMS = 8
WIDTH = 100
INDENT = "   "


def merge(outputs: list[Any]) -> str:
    reviews = [ShardReview.model_validate(output) for output in outputs]
    findings = combine([finding for review in reviews for finding in review.findings])
    files = sum(review.files for review in reviews if review.specialty == SPECIALTIES[0])
    heading = f"Reviewed {_count(files, 'Python file')} in {reviews[0].of}"
    if not findings:
        return f"{heading}: no findings."

    totals: Counter[str] = Counter()
    for finding in findings:
        totals[finding.rule.specialty] += finding.count
    by_specialty = ", ".join(f"{specialty} {totals[specialty]}" for specialty in SPECIALTIES)
    lines = [f"{heading}.", f"{_count(totals.total(), 'finding')}: {by_specialty}.", ""]

    shown = _worth_the_space(findings)
    for number, finding in enumerate(shown, start=1):
        lines += _describe(number, finding)

    lines.append("")
    if rest := [finding for finding in findings if finding not in shown]:
        counts = [f"{'/'.join(finding.codes)} ({finding.count})" for finding in rest]
        lines.append(_fit("Not shown: ", counts, len(counts)))
    if any(COMPILE in finding.codes for finding in findings):
        lines.append("A file that does not compile may hide other problems.")
    lines.append("To list every place for a code: ruff check --isolated --select CODE FOLDER")
    return "\n".join(lines)


def _worth_the_space(findings: list[Finding]) -> list[Finding]:
    """Everything severe that fits, then each specialty's worst, then the next in rank."""
    worst = {finding.rule.specialty: finding for finding in reversed(findings)}.values()
    chosen = sorted(findings, key=lambda one: (one.severity != "high", one not in worst))
    return sorted(chosen[:MAX_PROBLEMS], key=lambda finding: finding.rank)


def _describe(number: int, finding: Finding) -> list[str]:
    first, *others = finding.at
    label = f"{finding.severity}, {finding.rule.specialty}"
    example = f"{INDENT}{first}  {finding.detail}"
    # The place is never cut, because people click on it.
    room = max(WIDTH, len(first) + 40)
    lines = [
        f"{number}. [{label}] {finding.problem} ({'/'.join(finding.codes)})",
        example if len(example) <= room else example[: room - 3] + "...",
    ]
    if others:
        lines.append(_fit(f"{INDENT}also ", others, finding.count - 1))
    return lines


def _fit(start: str, items: list[str], total: int) -> str:
    """As many items as fit on a line, and how many of the total that leaves."""
    for kept in range(len(items), 0, -1):
        line = start + ", ".join(items[:kept])
        if kept < total:
            line += f" and {total - kept} more"
        if len(line) <= WIDTH:
            break
    return line


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
