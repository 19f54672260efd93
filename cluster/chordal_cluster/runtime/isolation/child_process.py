"""The other end of `isolation`: reads a call on stdin and prints its outcome as one line."""

import asyncio
import json
import os
import pickle
import sys
import traceback
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import ArgsKwargs

from chordal_cluster.machine_health import EXIT_STATUSES
from chordal_cluster.team import callables, team_code
from chordal_schemas.errors import InputError
from chordal_schemas.text import valid_text


def _from_json(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """The arguments as the types that the function asks for."""
    shown = callables.signature(function, callables.HIDDEN).parameters
    every = [
        shown.get(name, each.replace(annotation=each.empty))
        for name, each in callables.parameters(function).items()
    ]
    stand_in: Any = callables.stand_in(lambda *args, **kwargs: (args, kwargs), every)
    adapter: Any = TypeAdapter(stand_in, config=ConfigDict(arbitrary_types_allowed=True))
    return adapter.validate_python(ArgsKwargs(tuple(args), kwargs), by_alias=False, by_name=True)


def carry_out(folder: Path, reference: str, as_json: bool, given: bytes) -> dict[str, Any]:
    has_begun = False
    try:
        function = team_code.load(folder, reference)
        shape, args, kwargs = pickle.loads(given)
        if as_json:
            args, kwargs = _from_json(function, args, kwargs)
        Path(sys.argv[1]).write_text("ready")
        has_begun = True
        result = function(*args, **kwargs)
        if callables.is_async(result):
            result = asyncio.run(callables.as_main_task(result))
        return {"output": shape(result)}
    except InputError as error:
        return {"error": str(error), "known": not has_begun}
    except BaseException as error:
        if not has_begun and isinstance(error, OSError) and error.errno in EXIT_STATUSES:
            raise
        if not isinstance(error, asyncio.CancelledError):  # As when a step must wait.
            traceback.print_exc()
        known = not has_begun or team_code.promises_no_effect(error)
        return {"error": valid_text(team_code.describe(error, folder)), "known": known}


def main() -> None:
    # What the code prints must not mix with its outcome.
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as outcome:
        os.dup2(2, 1)
        result = carry_out(*pickle.load(sys.stdin.buffer))
        print(json.dumps(result, ensure_ascii=False), file=outcome)
    sys.stdout.flush()


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        os._exit(EXIT_STATUSES.get(error.errno or 0, 1))
    os._exit(0)  # Threads that the code left running must not hold the result back.
