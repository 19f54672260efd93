"""LangGraph's graphs on durable steps. A node that has finished is never run again."""

import asyncio
import functools
import json
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, StateSnapshot

from chordal_cluster.team import team_code
from chordal_schemas.journal import Result
from chordal_schemas.text import as_text, clip, listed
from chordal_worker_pool.durable.messages import Question
from chordal_worker_pool.kinds.framework import graph_answers, langchain_models, langchain_tools
from chordal_worker_pool.kinds.framework.graph_checkpoints import JournalSaver
from chordal_worker_pool.kinds.framework.graph_nodes import Nodes
from chordal_worker_pool.kinds.framework.run import Run, around

AGENT = Pregel
NEEDS_INPUT = (
    "Its graph has no `messages`, so it cannot read an instruction. Give the subtask an `input` "
    "with {}, or an empty one if it needs none."
)


@functools.cache
def install() -> None:
    """A compiled graph hides its models and its tools, so their base classes take the steps."""
    langchain_models.install()
    langchain_tools.install()
    around(Pregel, "_defaults", _unless_unsaved)


def _unless_unsaved(_: Run, method: Any, *args: Any, **kwargs: Any) -> Any:
    """A subgraph with `checkpointer=False` fails if it inherits the durability "sync"."""
    *others, checkpointer, store, cache, durability = method(*args, **kwargs)
    return *others, checkpointer, store, cache, durability if checkpointer else "async"


async def run_agent(agent: Pregel[Any, Any, Any, Any], run: Run) -> Any:
    given, saver = run.given, JournalSaver(run)
    graph, nodes = agent.copy({"checkpointer": saver}), Nodes(run, saver)
    run.branch, breakpoints = nodes.current, _breakpoints(graph)
    run.is_asked_about = lambda tool: (
        tool in saver.reviewed_tools or bool({"*", nodes.name()} & breakpoints)
    )
    config: Any = {"configurable": given.context | {"thread_id": given.scope}, "callbacks": [nodes]}
    context = await run.context_as(graph.context_schema)
    has_messages = "messages" in graph.channels
    start: Any = given.input
    if start is None and not has_messages:
        is_function = isinstance(graph.input_channels, str) and not hasattr(graph, "builder")
        wanted = "its argument" if is_function else listed(graph.stream_channels_list, 30)
        await run.give_up(NEEDS_INPUT.format(wanted))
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
        except Exception as error:
            if not run.is_of_step(error):
                await run.give_up(_why_failed(error, run, saver), resumable=True)
            raise
        if not (state := await graph.aget_state(config, subgraphs=True)).tasks:
            return _result(output) if has_messages else output
        start = await _once_it_may_go_on(run, graph, saver, state)


def _why_failed(error: Exception, run: Run, saver: JournalSaver) -> str:
    """The subtask gets no retry. That would run a node again which may have paid."""
    text = f"The graph raised {team_code.describe(error, run.folder)}"
    about_task = " ".join(getattr(error, "__notes__", ()))
    for task, answers in saver.answers.items():
        if answers and task in about_task:
            said = clip(as_text(answers[-1]), 200)
            return f'{text}. A person had answered "{said}". To be asked again, fork with --redo.'
    return f"{text}. A resume runs that node again from its top."


def _graphs(graph: Any) -> list[Any]:
    return [graph, *(each for _, each in graph.get_subgraphs(recurse=True))]


def _breakpoints(graph: Any) -> set[str]:
    return {name for each in _graphs(graph) for name in each.interrupt_before_nodes}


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
    nodes = [*dict.fromkeys(name for each in states for name in each.next)]
    is_before = {"*", *nodes} & _breakpoints(graph)
    if nodes and (is_before or any(each.interrupt_after_nodes for each in _graphs(graph))):
        at = " ".join(each.config["configurable"]["checkpoint_id"] for each in states)
        calls = getattr(_last_message(states[-1].values), "tool_calls", [])
        text = f"The graph has stopped at a breakpoint. Let it go on to {listed(nodes)}?"
        text += "".join(f"\n  {each['name']}({as_text(each['args'])})" for each in calls)
        asking = Question(text, "approval", is_final=True, is_only_one=True)
        await run.take_async(asking, branch=at)
    return None


async def _answer(run: Run, interrupt: Interrupt, branch: str) -> Any:
    value = graph_answers.shown(interrupt.value)
    if calls := graph_answers.calls_in(value):
        pairs = zip(calls, value["review_configs"], strict=True)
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
    asked = Question(f"{run.given.worker} wants to call {name}.", "approval", name, given, schema)
    said: Result = await run.take_async(asked, branch=branch)
    if said.outcome != "worked":
        return {"type": "reject", "message": f"The call did not run. {said.text}"}
    if corrected := (said.value or {})["arguments"]:
        return {"type": "edit", "edited_action": {"name": name, "args": json.loads(corrected)}}
    return {"type": "approve"}
