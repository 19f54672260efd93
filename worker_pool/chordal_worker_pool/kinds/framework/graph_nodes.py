"""Follows which node of a LangGraph graph the running code is in."""

from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config

from chordal_worker_pool.durable.messages import Busy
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

    def current(self) -> str:
        """A node's code may give a chain a `config` of its own, which has no namespace."""
        conf = (var_child_runnable_config.get() or {}).get("configurable", {})
        return max(self._stable(conf.get("checkpoint_ns", "")), self._node.get(), key=len)

    def name(self) -> str:
        return self._node.get().rpartition("|")[2].partition(":")[0]

    def _stable(self, task: str) -> str:
        """The tasks of a graph that has no checkpoints get other ids each time."""
        while task and (graph := task.rpartition("|")[0]) not in self._saver.graphs:
            task = graph
        return task

    def on_chain_start(
        self, *_: Any, run_id: UUID, tags: Any = None, metadata: Any = None, **__: Any
    ) -> None:
        task = (metadata or {}).get("langgraph_checkpoint_ns", "")
        if any(tag.startswith("graph:step:") for tag in tags or ()) and task == self._stable(task):
            self._running[run_id] = task, self._node.get()
            self._node.set(task)
            self._run.channel.send(Busy(task, True))

    def on_chain_end(self, *_: Any, run_id: UUID, **__: Any) -> None:
        self._end(run_id, has_failed=False)

    def on_chain_error(self, *_: Any, run_id: UUID, **__: Any) -> None:
        self._end(run_id, has_failed=True)

    def _end(self, run_id: UUID, has_failed: bool) -> None:
        if run_id in self._running:
            task, outer = self._running.pop(run_id)
            self._node.set(outer)
            self._run.channel.send(Busy(task, False, has_failed))
