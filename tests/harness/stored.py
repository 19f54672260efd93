"""A job as the store would give it, for tests of decisions that need no Redis."""

import json

from chordal_cluster.store.jobs import parsing
from chordal_schemas.journal import Reply
from chordal_schemas.team.spec import Limits
from chordal_supervisor.history import History


def settled(id, state="done", **more):
    """`needs` and `lineage` hold subtasks' numbers, counted from 1."""
    needs, lineage = [["", n] for n in more.pop("needs", [])], more.pop("lineage", [])
    result = {"output": json.dumps(id.upper())} if state == "done" else {"error": "It broke."}
    row = {"id": id, "worker": "clerk", "state": state, "round": 1, "spec": "{}", "key": id}
    links = {"chord": "last", "needs": json.dumps(needs), "lineage": json.dumps(lineage)}
    return row | result | links | more


def history(*subtasks, input=None, rounds=1, **limits):
    row = {
        "id": "j",
        "root_id": "j",
        "team": "t",
        "root_team": "t",
        "key": "k",
        "goal": "Go.",
        "state": "running",
        "round": rounds,
        "created_at": 0,
        "chord": "last",
        "setting": "{}",
        "open_requests": [],
        "tree_size": len(subtasks),
        "limits": Limits(**limits).model_dump_json(),
        "submission": json.dumps({"input": input}),
    }
    stored = [parsing.subtask(each | {"number": n}, {}) for n, each in enumerate(subtasks, 1)]
    return History(parsing.job(row, stored), ["clerk", "writer"])


def reply(*calls, attempt=1):
    parts = [{"part_kind": "tool-call", "tool_name": c.tool, "args": c.arguments} for c in calls]
    return Reply(
        attempt=attempt,
        model="scripted",
        message={"parts": parts},
        max_output_tokens=8192,
        tools="",
    )
