"""Keeps a LangGraph graph's checkpoints in the subtask's journal."""

import base64
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from chordal_schemas.errors import InputError
from chordal_worker_pool.durable.messages import Keep
from chordal_worker_pool.kinds.framework import graph_answers
from chordal_worker_pool.kinds.framework.run import Run

PLACE = "thread_id", "checkpoint_ns", "checkpoint_id"
UNFINISHED = "__interrupt__", "__resume__", "__error__"
"""A node that writes to one of these channels will run again."""
_serializer = JsonPlusSerializer(allowed_msgpack_modules=True)


def packed(value: object) -> list[str]:
    try:
        kind, content = _serializer.dumps_typed(value)
    except TypeError as error:
        text = f"{error}. A graph's state is stored, so it may hold only what a checkpointer can."
        raise InputError(text) from None
    return [kind, base64.b64encode(content).decode()]


def unpacked(stored: Sequence[str]) -> Any:
    return _serializer.loads_typed((stored[0], base64.b64decode(stored[1])))


class JournalSaver(InMemorySaver):
    """Journals each call that changes it, and makes those of earlier runs again as it starts."""

    def __init__(self, run: Run) -> None:
        super().__init__(serde=_serializer)
        self._run = run
        self.graphs: set[str] = set()
        """The namespaces of the graph and of its subgraphs."""
        self.interrupts: Counter[str] = Counter()
        """By id, how often each has been stored."""
        self.reviewed_tools: set[str] = set()
        """Those that an interrupt has asked about."""
        self.answers: dict[str, list[Any]] = {}
        """To interrupts, by the task that got them."""
        self._lists: dict[tuple[str, str], list[list[str]]] = {}
        """Each list, as it was last stored. Only what is added to it is journaled."""
        for stored in run.given.checkpoints:
            if "at" in stored:
                self._load(stored)

    def get_tuple(self, config: Any) -> Any:
        self.graphs.add(config["configurable"].get("checkpoint_ns", ""))
        if found := super().get_tuple(config):
            writes = [(task, to, self._kept(each)) for task, to, each in found.pending_writes or ()]
            values = found.checkpoint["channel_values"]
            values.update({name: self._kept(each) for name, each in values.items()})
            return found._replace(pending_writes=writes)
        return None

    def _kept(self, value: Any) -> Any:
        """A person's answer is stored as plain text."""
        if type(value) is list:
            return [*map(self._kept, value)]
        is_answer = type(value) is str and any(value in each for each in self.answers.values())
        return graph_answers.Answer(value) if is_answer else value

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        """It can be made again from the writes before it, so it waits for the next to be stored."""
        place, values = _place(config), checkpoint["channel_values"]
        self.graphs.add(place["checkpoint_ns"])
        changed = {
            name: self._change((place["checkpoint_ns"], name), values[name])
            for name in new_versions
            if name in values
        }
        rest = packed([{**checkpoint, "channel_values": {}}, metadata, new_versions])
        data = {"at": place, "checkpoint": rest, "values": changed}
        self._run.channel.send(Keep(self._run.given.scope, data, at_once=False))
        return super().put({"configurable": place}, checkpoint, metadata, new_versions)

    def put_writes(self, config: Any, writes: Any, task_id: str, task_path: str = "") -> None:
        self._run.ask(self._writes(config, writes, task_id, task_path))

    async def aput_writes(
        self, config: Any, writes: Any, task_id: str, task_path: str = ""
    ) -> None:
        await self._run.ask_async(self._writes(config, writes, task_id, task_path))

    def _writes(self, config: Any, writes: Any, *task: str) -> Keep:
        self._put_writes(config, writes, *task)
        each = [[channel, packed(value)] for channel, value in writes]
        data = {"at": _place(config), "writes": each, "task": task}
        ends_node = not any(channel in UNFINISHED for channel, _ in writes)
        return Keep(self._run.given.scope, data, ends_node=ends_node)

    def _put_writes(self, config: Any, writes: Any, *task: str) -> None:
        super().put_writes(config, writes, *task)
        for each in (each for name, all in writes if name == "__interrupt__" for each in all):
            self.interrupts[each.id] += 1
            self.reviewed_tools |= {call["name"] for call in graph_answers.calls_in(each.value)}
        for name, given in writes:
            if name == "__resume__":
                self.answers[task[0]] = given if isinstance(given, list) else [given]

    def _change(self, channel: tuple[str, str], value: Any) -> dict[str, Any]:
        if type(value) is not list:
            return {"value": packed(value)}
        before, now = self._lists.get(channel, []), [*map(packed, value)]
        self._lists[channel] = now
        same = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(before, now, strict=False))
        return {"kept": (kept := sum(1 for _ in same)), "added": now[kept:]}

    def _load(self, stored: dict[str, Any]) -> None:
        config: Any = {"configurable": stored["at"]}
        if "writes" in stored:
            writes = [(channel, unpacked(value)) for channel, value in stored["writes"]]
            return self._put_writes(config, writes, *stored["task"])
        checkpoint, metadata, versions = unpacked(stored["checkpoint"])
        for name, change in stored["values"].items():
            if "value" in change:
                checkpoint["channel_values"][name] = unpacked(change["value"])
                continue
            channel = stored["at"]["checkpoint_ns"], name
            self._lists[channel] = self._lists.get(channel, [])[: change["kept"]] + change["added"]
            checkpoint["channel_values"][name] = [*map(unpacked, self._lists[channel])]
        super().put(config, checkpoint, metadata, versions)
        return None


def _place(config: Any) -> dict[str, Any]:
    """Without the rest of its `configurable`, which holds the job's context."""
    return {name: config["configurable"][name] for name in PLACE if name in config["configurable"]}
