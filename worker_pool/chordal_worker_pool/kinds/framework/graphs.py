"""LangGraph's graphs on durable steps. A node that has finished is never run again."""

import asyncio
import functools
import json
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, StateSnapshot

from chordal_schemas.journal import Result
from chordal_schemas.text import as_text, listed
from chordal_worker_pool.durable.messages import Busy, GiveUp, Question
from chordal_worker_pool.kinds.framework import graph_answers, langchain_models, langchain_tools
from chordal_worker_pool.kinds.framework.graph_checkpoints import JournalSaver
from chordal_worker_pool.kinds.framework.run import Run
from chordal_worker_pool.tools.frameworks import contexts

AGENT = Pregel


@functools.cache
def install() -> None:
    """A compiled graph hides its models and its tools, so their base classes take the steps."""
    langchain_models.install()
    langchain_tools.install()


async def run_agent(agent: Pregel[Any, Any, Any, Any], run: Run) -> Any:
    given, saver = run.given, JournalSaver(run)
    graph, nodes = agent.copy({"checkpointer": saver}), _Nodes(run, saver)
    run.branch = nodes.current
    config: Any = {"configurable": given.context | {"thread_id": given.scope}, "callbacks": [nodes]}
    context = contexts.as_type(graph.context_schema, given.context)
    has_messages = "messages" in graph.channels
    start: Any = {} if given.input is None else given.input
    if has_messages:
        fields = start.items() if isinstance(start, dict) else ()
        start = {name: each for name, each in fields if name in graph.channels}
        start["messages"] = [HumanMessage(given.prompt)]
    state = await graph.aget_state(config, subgraphs=True) if given.checkpoints else None
    if state and given.feedback and has_messages and not state.tasks:  # Its answer was refused.
        start = {"messages": [HumanMessage(f"That failed: {given.feedback}")]}
    elif state:
        start = await _once_it_may_go_on(run, graph, saver, state)
    while True:
        try:
            output = await graph.ainvoke(start, config, context=context, durability="sync")
        except KeyError as error:
            if given.input is None and not has_messages:
                wanted = listed(graph.stream_channels_list, 30)
                text = f"Its state lacks {error}. Give the subtask an `input` with {wanted}."
                await run.take_async(GiveUp(text))
            raise
        if not (state := await graph.aget_state(config, subgraphs=True)).tasks:
            return _result(output) if has_messages else output
        start = await _once_it_may_go_on(run, graph, saver, state)


def _result(state: Any) -> Any:
    if (typed := _field(state, "structured_response")) is not None:
        return typed
    is_answered = (last := _last_message(state)) and last.type != "human"
    return str(last.text) if last and is_answered else state


def _last_message(state: Any) -> BaseMessage | None:
    return next(iter(convert_to_messages((_field(state, "messages") or [])[-1:])), None)


def _field(state: Any, name: str) -> Any:
    return state.get(name) if isinstance(state, dict) else getattr(state, name, None)


async def _once_it_may_go_on(
    run: Run, graph: Any, saver: JournalSaver, state: Any
) -> Command[Any] | None:
    """Returns once a person has answered each of its interrupts, or let it past its breakpoint."""
    if asked := [each for task in state.tasks if task.result is None for each in task.interrupts]:
        # A node may interrupt again and again, under one id.
        answers = await asyncio.gather(
            *(_answer(run, e, f"{e.id} {saver.interrupts[e.id]}") for e in asked)
        )
        return Command(resume={each.id: said for each, said in zip(asked, answers, strict=True)})
    for each in (states := [state]):
        states += [task.state for task in each.tasks if isinstance(task.state, StateSnapshot)]
    nodes = [name for each in states for name in each.next]
    graphs = [graph, *(each for _, each in graph.get_subgraphs(recurse=True))]
    before = [name for each in graphs for name in each.interrupt_before_nodes]
    if nodes and ({"*", *nodes} & {*before} or any(each.interrupt_after_nodes for each in graphs)):
        at = " ".join(each.config["configurable"]["checkpoint_id"] for each in states)
        calls = getattr(_last_message(states[-1].values), "tool_calls", [])
        text = f"The graph has stopped at a breakpoint. Let it go on to {listed(nodes)}?"
        text += "".join(f"\n  {each['name']}({as_text(each['args'])})" for each in calls)
        await run.take_async(Question(text, "approval", is_final=True), branch=at)
    return None


async def _answer(run: Run, interrupt: Interrupt, branch: str) -> Any:
    value = graph_answers.shown(interrupt.value)
    if isinstance(value, dict) and "action_requests" in value:  # From HumanInTheLoopMiddleware.
        pairs = zip(value["action_requests"], value["review_configs"], strict=True)
        asking = (_decision(run, action, review, branch) for action, review in pairs)
        return {"decisions": await asyncio.gather(*asking)}
    return graph_answers.answer_in(
        await run.take_async(graph_answers.question(value), branch=branch)
    )


async def _decision(
    run: Run, action: dict[str, Any], review: dict[str, Any], branch: str
) -> dict[str, Any]:
    name, given = action["name"], action["args"]
    schema = review.get("args_schema") or {"properties": {each: {} for each in given}}
    schema = schema if "edit" in review["allowed_decisions"] else None
    asked = Question(f"The agent wants to call {name}.", "approval", name, given, schema)
    said: Result = await run.take_async(asked, branch=branch)
    if said.outcome != "worked":
        return {"type": "reject", "message": f"The call did not run. {said.text}"}
    if corrected := (said.value or {})["arguments"]:
        return {"type": "edit", "edited_action": {"name": name, "args": json.loads(corrected)}}
    return {"type": "approve"}


class _Nodes(BaseCallbackHandler):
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
        if run_id in self._running:
            task, outer = self._running.pop(run_id)
            self._node.set(outer)
            self._run.channel.send(Busy(task, False))

    on_chain_error = on_chain_end
