"""Adds runs up into pass rates, and says which differences between variants can be trusted."""

import itertools
import math
import statistics
from collections import defaultdict

from chordal_schemas.evals import Difference, Run, Variant
from chordal_schemas.job import Usage
from chordal_schemas.text import counted, dollars, listed, span

Z = statistics.NormalDist().inv_cdf(0.975)
SIGNIFICANT = 0.05
HEADING = "variant", "passed", "95% interval", "not run", "errors", "tokens", "cost", "median time"


def variant(name: str, runs: list[Run]) -> Variant:
    graded = [each for each in runs if each.passed is not None]
    passed = sum(each.status == "passed" for each in runs)
    return Variant(
        name=name,
        runs=len(graded),
        passed=passed,
        interval=wilson(passed, len(graded)),
        not_run=sum(each.status == "not_run" for each in runs),
        errors=sum(each.status == "error" for each in runs),
        usage=sum((each.usage for each in runs), Usage()),
        judge_usage=sum((each.judge_usage for each in runs), Usage()),
        seconds=statistics.median([each.seconds for each in graded] or [0]),
        cases=runs,
    )


def wilson(passed: int, runs: int) -> tuple[float, float]:
    if not runs:
        return 0, 1
    middle = (passed + Z**2 / 2) / (runs + Z**2)
    half = Z * math.sqrt(passed * (runs - passed) / runs + Z**2 / 4) / (runs + Z**2)
    return round(max(middle - half, 0), 4), round(min(middle + half, 1), 4)


def differences(variants: list[Variant]) -> list[Difference]:
    return [_compared(*pair) for pair in itertools.combinations(variants, 2)]


def _compared(first: Variant, second: Variant) -> Difference:
    """Repeats of one case are not independent, so each case counts once."""
    ones, others = _rates(first), _rates(second)
    wins = [name for name, rate in ones.items() if rate > others.get(name, 1)]
    losses = [name for name, rate in ones.items() if rate < others.get(name, 0)]
    total, fewer = len(wins) + len(losses), min(len(wins), len(losses))
    p_value = min(2 * sum(math.comb(total, n) for n in range(fewer + 1)) / 2**total, 1)
    return Difference(
        variants=(first.name, second.name),
        first_better=wins,
        second_better=losses,
        p_value=round(p_value, 4),
        significant=p_value < SIGNIFICANT,
    )


def _rates(variant: Variant) -> dict[str, float]:
    outcomes: defaultdict[str, list[bool]] = defaultdict(list)
    for run in variant.cases:
        if run.passed is not None:
            outcomes[run.name].append(run.passed)
    return {name: statistics.mean(passed) for name, passed in outcomes.items()}


def in_words(difference: Difference) -> list[str]:
    first, second = difference.variants
    sides = [(first, difference.first_better), (second, difference.second_better)]
    if not any(cases for _, cases in sides):
        return [f"{first} and {second} differ on no case."]
    better = max(sides, key=lambda side: len(side[1]))[0]
    doubt = "The difference is too small to trust"
    verdict = f"{better} is better" if difference.significant else doubt
    lines = [f"{first} against {second}: {verdict} (sign test, p = {difference.p_value:.2g})."]
    return lines + [
        f"  {name} did better on {counted(len(cases), 'case')}: {listed(cases, 30)}."
        for name, cases in sides
        if cases
    ]


def table(variants: list[Variant]) -> list[list[str]]:
    """With a heading. Tokens and cost are totals, without the judges'."""
    rows = [list(HEADING)]
    for each in variants:
        low, high = each.interval
        rate = f"{each.passed} of {each.runs} ({each.rate:.0%})" if each.runs else "none graded"
        cost = "unknown" if each.usage.unpriced_requests else dollars(each.usage.charged["usd"])
        spent = [f"{each.usage.charged['tokens']:,}", cost, span(each.seconds)]
        ungraded = [str(each.not_run), str(each.errors)]
        rows.append([each.name, rate, f"{low:.0%} to {high:.0%}", *ungraded, *spent])
    return rows
