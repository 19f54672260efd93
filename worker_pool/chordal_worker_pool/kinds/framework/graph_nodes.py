"""Follows which node of a LangGraph graph the running code is in."""

from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config

from chordal_worker_pool.durable.messages import Busy, Rewind
from chordal_worker_pool.kinds.framework.graph_checkpoints import JournalSaver
from chordal_worker_pool.kinds.framework.run import Run


class Nodes(BaseCallbackHandler):
    """Names the branch that a step is taken in, and tells the runner which nodes are at work."""

    run_inline = True
    _node: ContextVar[str] = ContextVar("node", default="")

    def __init__(self, run: Run, saver: JournalSaver) -> None:
        self._run, self._saver = run, saver
        self._running: dict[UUID, tuple[str, str]] = {}
        """Each node's task, and the one that it is in."""
        self._busy: set[str] = set()
        self._functions: set[str] = set()
        """The calls of a `@task` whose results are stored."""
        self._chains: dict[UUID, Rewind] = {}
        """For each that is running, what to say if it raises: it may have a retry."""

    def current(self) -> str:
        """A node's code may give a chain a `config` of its own, which has no namespace."""
        conf = (var_child_runnable_config.get() or {}).get("configurable", {})
        return max(self._stable(conf.get("checkpoint_ns", "")), self._node.get(), key=len)

    def name(self) -> str:
        return self._node.get().rpartition("|")[2].partition(":")[0]

    def _stable(self, task: str) -> str:
        """The tasks of a graph that has no checkpoints get other ids each time."""
        while task and task not in self._functions and _outer(task) not in self._saver.graphs:
            task = _outer(task)
        return task

    def on_chain_start(self, *_: Any, run_id: UUID, metadata: Any = None, **__: Any) -> None:
        """The first chain in a namespace is a node or a `@task`."""
        task = (metadata or {}).get("langgraph_checkpoint_ns", "")
        is_function = (metadata or {}).get("langgraph_path", [None])[-1] is True
        if is_function and _outer(task) == self._stable(_outer(task)):
            self._functions.add(task)
        if task and task not in self._busy and task == self._stable(task):
            self._running[run_id] = task, self._node.get()
            self._busy.add(task)
            self._node.set(task)
            self._run.channel.send(Busy(task, True))
        if branch := task if run_id in self._running else self.current():
            self._chains[run_id] = Rewind(branch, self._run.new_id())

    def on_chain_error(self, *_: Any, run_id: UUID, **__: Any) -> None:
        if run_id in self._chains:
            self._run.channel.send(self._chains[run_id])
        self.on_chain_end(run_id=run_id)

    def on_chain_end(self, *_: Any, run_id: UUID, **__: Any) -> None:
        self._chains.pop(run_id, None)
        if run_id in self._running:
            task, outer = self._running.pop(run_id)
            self._busy.discard(task)
            self._node.set(outer)
            self._run.channel.send(Busy(task, False))


def _outer(task: str) -> str:
    return task.rpartition("|")[0]
