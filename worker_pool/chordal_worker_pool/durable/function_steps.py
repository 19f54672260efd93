"""The steps that a function worker takes with its `Assignment`."""

import asyncio
import contextlib
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, RootModel, SecretStr

from chordal_cluster.steps.tool_run import WITHHELD
from chordal_cluster.store.rows import dumps
from chordal_cluster.team import callables
from chordal_schemas import size_limits
from chordal_schemas.errors import CodeFailed, InputError, StepError
from chordal_schemas.journal import Reply, Result
from chordal_schemas.text import clip
from chordal_worker_pool.durable import step_arguments
from chordal_worker_pool.durable.channel import Channel
from chordal_worker_pool.durable.client import Client, Performing
from chordal_worker_pool.durable.messages import AnyStep, Performed, Question, ToolStep, Wait

WORKSPACE = "$WORKSPACE"
"""Stands for the path of the subtask's files, which differs from one run to the next."""


class FunctionSteps:
    def __init__(self, channel: Channel, folder: Path, workspace: str | None) -> None:
        self._client, self._workspace = Client(channel, folder), workspace
        self._unawaited: dict[int, str | None] = {}

    def step(
        self,
        name: str,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        repeatable: bool,
    ) -> Any:
        if not (isinstance(name, str) and name and callable(function)):
            raise TypeError('A step takes a name and a function: step("pay", pay, order).')
        keyed, arguments = (
            step_arguments.takes_key(function, args, kwargs),
            step_arguments.of(function, args, kwargs),
        )
        what = f'The arguments of the step "{clip(name, 80)}"'
        step = ToolStep(name, self._stored(arguments, what), repeatable, keyed)
        kind = callables.return_type(function)

        def start(now: Performing) -> Any:
            return function(
                *args, **kwargs, **({step_arguments.KEY: now.order.key} if keyed else {})
            )

        def done(now: Performing, result: Any) -> Performed:
            what = f'The step "{clip(name, 80)}" ran, but its result'
            shown = value = self._stored(result, what)
            with contextlib.suppress(Exception):
                whole = self._stored(_whole(result), what)
                value = whole if callables.as_type(kind, whole) == result else value
            return now.done(text=size_limits.as_result(shown), value={"returned": value})

        def run(now: Performing) -> Performed:
            if callables.is_async(result := start(now)):
                result = asyncio.run(callables.awaited(result))
            return done(now, result)

        async def run_async(now: Performing) -> Performed:
            if inspect.iscoroutinefunction(function):
                return done(now, await start(now))
            # On the team's loop, it would hold up every other async function.
            result = await asyncio.to_thread(start, now)
            return done(
                now, await callables.awaited(result) if callables.is_async(result) else result
            )

        return self._take(step, lambda said: self._returned(said, name, kind), run, run_async)

    def model(self, prompt: str, output: Any, model: str | None) -> Any:
        from chordal_worker_pool.durable.prompted_output import PromptedOutput

        wanted = PromptedOutput(self._client.folder, output)

        def read(said: Reply | Result) -> Any:
            if isinstance(said, Result):
                raise StepError(said.text)
            return wanted.read(said)

        return self._take(wanted.step(_text(prompt, "prompt"), model), read)

    def ask(self, question: str) -> Any:
        def read(said: Result) -> str:
            if said.outcome != "worked":
                raise StepError(f'Nobody answered "{clip(question, 200)}". {said.text}')
            return str((said.value or {})["text"])

        return self._take(Question(_text(question, "question")), read)

    def sleep(self, seconds: float) -> Any:
        return self._take(Wait(None, size_limits.wait_seconds(seconds)), lambda _: None)

    def wait_for(self, name: str, timeout: float | None) -> Any:
        step = Wait(
            size_limits.event_name(name),
            None if timeout is None else size_limits.wait_seconds(timeout),
        )
        return self._take(step, lambda said: said.value.get("data"))

    def _take(
        self, step: AnyStep, read: Callable[[Any], Any], run: Any = None, run_async: Any = None
    ) -> Any:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return read(self._client.take(step, run))

        async def taken() -> Any:
            self._unawaited.pop(id(step))
            return read(await self._client.take_async(step, run_async))

        self._unawaited[id(step)] = getattr(step, "name", None)
        return taken()

    def check_all_were_awaited(self) -> None:
        for name in self._unawaited.values():
            which = f'The step "{clip(name, 80)}"' if name else "A step"
            raise CodeFailed(f"{which} was never taken. In an `async def`, await each step.")

    def _stored(self, value: Any, what: str) -> Any:
        data = size_limits.plain(value, what, size_limits.OUTPUT_BYTES)
        return _replaced(data, self._workspace, WORKSPACE) if self._workspace else data

    def _returned(self, said: Result, name: str, kind: Any) -> Any:
        """The same on every run: made from its JSON, as the type that the function says it is."""
        if not said.succeeded or (not said.value and said.said == WITHHELD):
            raise StepError(f'The step "{clip(name, 80)}" has no result. {said.said}')
        if said.value:
            value = said.value["returned"]
        else:  # A person, a hook or a test has given it as text.
            value = said.said
            with contextlib.suppress(ValueError):
                value = value if kind is str else json.loads(value)
        value = _replaced(value, WORKSPACE, self._workspace) if self._workspace else value
        return callables.as_type(kind, value)


def _whole(value: Any) -> Any:
    """With all of a Pydantic model's fields. Its own JSON leaves some out, and masks secrets."""
    if isinstance(value, BaseModel):
        value = value.root if isinstance(value, RootModel) else dict(iter(value))
    if isinstance(value, dict):
        return {name: _whole(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_whole, value)]
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def _replaced(data: Any, old: str, new: str) -> Any:
    return json.loads(dumps(data).replace(dumps(old)[1:-1], dumps(new)[1:-1]))


def _text(value: object, what: str) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise InputError(f"The {what} should be text, and not empty.")
    return str(size_limits.plain(value, f"The {what}", size_limits.OUTPUT_BYTES))
