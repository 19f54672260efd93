"""Has an agent with no tools take several items in one call. Each item gets its own outcome."""

import math
from dataclasses import dataclass, replace
from typing import Any

from chordal_cluster import fingerprint, secrets
from chordal_cluster.earlier_work import accounts
from chordal_cluster.models.context.conversation import Conversation
from chordal_cluster.models.gateway import gateway
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_cluster.runtime import sick_machine
from chordal_cluster.steps.actor import Actor
from chordal_cluster.store.lease import LeaseEnded
from chordal_cluster.store.subtasks import (
    ItemAskedAgain,
    ItemDone,
    ItemFailed,
    ItemOutcome,
    SubtaskResult,
    end_pack,
)
from chordal_schemas.errors import CodeFailed, InputError, SetupError
from chordal_worker_pool import cache
from chordal_worker_pool.attempt import prepared
from chordal_worker_pool.failures import SubtaskFailed
from chordal_worker_pool.files import given_files
from chordal_worker_pool.kinds.agent import give_up, pack_format, prompts
from chordal_worker_pool.kinds.agent.prompts import Part
from chordal_worker_pool.worker import Attempt, Worker

NO_ITEM_IS_TO_BLAME = ("setting", "quota", "throttled")
Outcomes = dict[int, ItemOutcome]


@dataclass(frozen=True)
class Item:
    attempt: Attempt
    parts: list[Part]
    cache_id: str | None

    @property
    def number(self) -> int:
        return self.attempt.work.number


async def run(worker: Worker, actor: Actor) -> str:
    """As `attempt.run` does for the leader."""
    outcomes: Outcomes = {}
    items, overhead = list[Item](), None
    for work in (actor.work, *actor.work.packed):
        found = await _item(worker, replace(actor, work=work), items[0] if items else None)
        if isinstance(found, Item):
            items.append(found)
        else:
            outcomes[work.number] = found
    if items:
        try:
            answered, overhead = await _ask(actor, items)
            outcomes |= answered
        except (ModelFailure, SetupError, SubtaskFailed) as error:
            await sick_machine.hand_back_if_at_fault(actor.node, actor, error)
            outcomes |= _after_failure(error, items)
    await end_pack(actor, outcomes, overhead)
    if isinstance(own := outcomes[actor.work.number], ItemAskedAgain):
        raise LeaseEnded("it will be asked again, in a smaller pack")
    return "done" if isinstance(own, ItemDone) else "failed"


async def _item(worker: Worker, actor: Actor, first: Item | None) -> Item | ItemOutcome:
    """What is out of the ordinary about an item is left to its own attempt."""
    if not worker.spec.takes_packs or (first and actor.work.subtask.output != _output(first)):
        return ItemAskedAgain()
    try:
        attempt = await prepared(worker, actor)
        cache_id, cached = await cache.look_up(attempt)
        if cached and not cached.changes:
            return ItemDone(cached, cached=True)
        given = await given_files.of(attempt.files) if attempt.work.subtask.files else []
        readings = [each.reading for each in given if each.reading]
        if any(e.kind == "image" or any(part.picture for part in e.parts) for e in readings):
            return ItemAskedAgain()
        parts = [*prompts.opening(attempt.assignment), *await prompts.about_files(attempt, given)]
    except (SubtaskFailed, InputError):
        return ItemAskedAgain()
    return Item(attempt, parts, cache_id)


def _output(item: Item) -> Any:
    return item.attempt.work.subtask.output


async def _ask(actor: Actor, items: list[Item]) -> tuple[Outcomes, int]:
    """With the percentage of the prompt that is no item's own."""
    journal, first = actor.journal, items[0].attempt
    schema = first.output.schema or {"type": "string"}
    system = pack_format.system(await prompts.instructions(first), schema)
    inputs = [each.attempt.assignment.input for each in items]
    ids = pack_format.ids_for(inputs)
    shared, own = pack_format.prompt(ids, [each.parts for each in items])
    name = fingerprint.digest([each.number for each in items], shared, own)[:16]
    if not (journal.opening and journal.opening.part == name):
        journal.begin(prompts.as_opening([*shared, own], journal.attempt, part=name))
    held = pack_format.reply_schema(schema, len(items))
    conversation = Conversation(system, [], journal, reply_schema=held, own_model=actor.model)
    conversation.is_whole = True
    if first.worker.spec.sees_goal:
        conversation.preface = await accounts.of_thread(actor)
    if not conversation.replies:
        await gateway.ask(journal, actor.model, conversation, actor.hooks)
    reply, around = conversation.replies[-1], len(system) + sum(map(len, shared))
    overhead = round(100 * around / (around + len(own)))
    if reply.cut_off or (said := pack_format.entries(reply.text, ids, inputs)) is None:
        return _split(items), overhead
    pairs = zip(ids, items, strict=True)
    return {each.number: await _outcome(each, said.get(n)) for n, each in pairs}, overhead


async def _outcome(item: Item, entry: pack_format.Entry | None) -> ItemOutcome:
    if entry is None:
        return ItemAskedAgain()
    if give_up.NAME in entry:
        return ItemFailed(give_up.worded(entry[give_up.NAME]))
    try:
        output = await item.attempt.output.check_part(entry["output"])
    except (InputError, CodeFailed) as error:
        return ItemAskedAgain(feedback=secrets.hide_in_error(str(error)))
    if isinstance(output, str) and give_up.APOLOGY.fullmatch(output.strip()):
        return ItemFailed(give_up.worded(output))
    cache_id = None if cache.was_diverted(item.attempt) else item.cache_id
    return ItemDone(SubtaskResult(output), cache_id)


def _after_failure(error: Exception, items: list[Item]) -> Outcomes:
    if isinstance(error, ModelFailure) and error.kind not in NO_ITEM_IS_TO_BLAME:
        return _split(items)
    fatal = error.fatal if isinstance(error, ModelFailure | SubtaskFailed) else True
    failed = ItemFailed(secrets.hide_in_error(str(error)), fatal, resumable=True)
    return {each.number: failed for each in items}


def _split(items: list[Item]) -> Outcomes:
    return {each.number: ItemAskedAgain(math.ceil(len(items) / 2)) for each in items}
