"""The other end of `isolation`: reads an order on stdin and prints its outcome as one line."""

import asyncio
import inspect
import json
import os
import pickle
import sys
import traceback
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, validate_call

from chordal_cluster.team import team_code
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError


async def _awaited(result: Any) -> Any:
    return await result


def carry_out(folder: Path, reference: str, as_json: bool, given: bytes) -> dict[str, Any]:
    try:
        function = team_code.load(folder, reference)
        shape, args, kwargs = pickle.loads(given)
        if as_json:
            function = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)
        Path(sys.argv[1]).write_text("ready")
        result = function(*args, **kwargs)
        if inspect.isawaitable(result):
            result = asyncio.run(_awaited(result))
        return {"output": shape(result)}
    except InputError as error:
        return {"error": str(error)}
    except BaseException as error:
        traceback.print_exc()
        return {"error": size_limits.valid_text(team_code.describe(error, folder))}


if __name__ == "__main__":
    # What the code prints must not mix with its outcome.
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as outcome:
        os.dup2(2, 1)
        print(
            json.dumps(carry_out(*pickle.load(sys.stdin.buffer)), ensure_ascii=False), file=outcome
        )
    sys.stdout.flush()
    os._exit(0)  # Threads that the code left running must not hold the result back.
