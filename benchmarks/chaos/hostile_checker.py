"""Holds each hostile family's payments, from the tools' own files, against its people's verdicts.

Requests and jobs are read as their public JSON.
"""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

import hostile_workload
from hostile_workload import DECLARED, FUNCTIONS, NEEDS_APPROVAL

import chordal


class Verdict(NamedTuple):
    request: dict
    action: str
    at: float


def call_of(record):
    """What makes two calls the same, for a request, an effect or a line of the bank's file."""
    name = record.get("name") or record.get("tool") or record.get("worker")
    return name, json.dumps(record["arguments"], sort_keys=True)


def bank_lines(cluster, number):
    return [json.loads(each) for each in cluster.marks(f"bank/{number}")]


def payments(lines):
    """Oldest first. The bank honours a key, and a call that has none was given a fresh one."""
    by_key = {}
    for each in sorted(lines, key=lambda each: each["at"]):
        if each["event"] == "paid":
            by_key.setdefault(each["key"], each)
    return list(by_key.values())


def count_effects(jobs, *states):
    effects = (each for job in jobs for each in job.get("effects", []))
    return Counter(call_of(each) for each in effects if each["state"] in states)


def violations(cluster, families):
    """For each promise, the families that broke it."""
    found = defaultdict(list)
    for family in families:
        lines, verdicts = bank_lines(cluster, family.number), list(family.verdicts.values())
        jobs = _stored(cluster, family.jobs)
        ends = {each: "cancelled" if each == family.cancelled else "done" for each in family.jobs}
        broken = {
            "hostile jobs lost or not done": {job["id"]: job["state"] for job in jobs} != ends,
            "calls repeated without a person": repeats_without_a_person(lines, verdicts),
            "calls after an unknown one without a person": follows_an_unknown(lines, verdicts),
            "withdrawn or rejected calls run": ran_though_refused(lines, verdicts)
            or (family.withdrawn and payments(lines)),
            "effects that disagree with the files": effects_disagree(lines, jobs),
        }
        trap = hostile_workload.trap_of(family.number)
        for promise, is_broken in broken.items():
            case = f"{family.number}: {trap.name}, {trap.payer}, fault: {trap.fault}"
            found[promise] += [case] if is_broken else []
    return found


def _stored(cluster, ids):
    try:
        return [cluster.client.status(each).model_dump(mode="json") for each in ids]
    except chordal.NotFoundError:
        return []


def repeats_without_a_person(lines, verdicts):
    """Each repeat of a declared call needs an approval of its own, given knowingly."""
    times = defaultdict(list)
    for each in payments(lines):
        if each["name"] in DECLARED:
            times[call_of(each)].append(each["at"])
    return any(
        sum(_allows_a_repeat(each, call) and first < each.at < at for each in verdicts) < needed
        for call, (first, *repeats) in times.items()
        for needed, at in enumerate(repeats, 1)
    )


def _allows_a_repeat(verdict, call):
    request = verdict.request
    knew = request["kind"] == "escalation" or call in map(call_of, request.get("earlier", []))
    return verdict.action == "approve" and call_of(request) == call and knew


def follows_an_unknown(lines, verdicts):
    """An outcome is unknown if the tool raised or died. A return under its key settles it."""
    returned = {each["key"] for each in lines if each["event"] == "returned"}
    began = [each for each in lines if each["event"] == "called" and each["key"] not in returned]
    asked = [each.at for each in verdicts if each.request["kind"] == "escalation"]
    return any(
        unknown["at"] < later["at"]
        and later["key"] != unknown["key"]
        # A declared tool's same call is judged as a repeat.
        and (call_of(later) == call_of(unknown)) != (unknown["name"] in DECLARED)
        and not any(unknown["at"] < at < later["at"] for at in asked)
        for unknown in began
        for later in payments(lines)
    )


def ran_though_refused(lines, verdicts):
    """A call that was ever rejected may be paid only as often as it was allowed."""
    paid = Counter(map(call_of, payments(lines)))
    approved = Counter(call_of(each.request) for each in verdicts if each.action == "approve")
    rejected = {call_of(each.request) for each in verdicts if each.action == "reject"}
    return any(paid[call] > approved[call] + (call[0] not in NEEDS_APPROVAL) for call in rejected)


def effects_disagree(lines, jobs):
    paid = Counter(map(call_of, payments(lines)))
    return not count_effects(jobs, "done") <= paid <= count_effects(jobs, "done", "unknown")


def coverage(cluster, families):
    """How often each trap was sprung and each verdict given, so that an idle run shows."""
    tries = defaultdict(set)
    for asked in cluster.model.asked:
        number = hostile_workload.family_of(asked)
        # A function worker is called by a delegation. A call that comes back has been journaled.
        if number is not None and asked.is_supervisor == _pays_by_function(number):
            made = hostile_workload.calls_made(asked)
            tries[number] |= {each["id"] for each in made if each["function"]["name"] != "finish"}
    sprung = {each.name: 0 for each in hostile_workload.TRAPS}
    verdicts = Counter()
    for family in families:
        trap, lines = hostile_workload.trap_of(family.number), bank_lines(cluster, family.number)
        sprung[trap.name] += _was_sprung(family, trap, lines, len(tries[family.number]))
        for request, action, _ in list(family.verdicts.values()):
            is_repeat = request["kind"] == "approval" and request.get("earlier")
            verdicts[f"{action} {'repeat' if is_repeat else request['kind']}"] += 1
    return {"traps sprung": sprung, "verdicts": dict(sorted(verdicts.items()))}


def _pays_by_function(number):
    return hostile_workload.trap_of(number).payer in FUNCTIONS


def _was_sprung(family, trap, lines, tries):
    """Its first step really happened, and the second payment was really tried."""
    if trap.story == "withdraw":
        return family.withdrawn
    if trap.story == "reject":
        return tries > 1
    events = {each["event"] for each in lines}
    if trap.fault == "none":
        return "paid" in events and tries > 1
    # It is Chordal itself that would try a function again.
    return "failed" in events and (tries > 1 or trap.payer in FUNCTIONS)
