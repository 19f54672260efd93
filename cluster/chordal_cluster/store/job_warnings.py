"""Words what a job lost without failing, for the people who look at it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from chordal_schemas.job import Subtask
from chordal_schemas.text import clip, counted, listed

MOST_SUBTASKS = 5
WHY_DROPPED = "A new file is dropped if .gitignore names it, and so is a link that leads outside."
CUT = "Each may not have read the rest. With `reduce: true`, an agent reads all of its `after`."


def of(row: Mapping[str, Any], subtasks: Sequence[Subtask]) -> list[str]:
    redone = {each.redo for each in subtasks}
    dropping = [each for each in subtasks if each.dropped and each.id not in redone]
    lines = [
        f'Subtask "{clip(each.id, 80)}" wrote files that were dropped: {listed(each.dropped)}.'
        for each in dropping[:MOST_SUBTASKS]
    ]
    if rest := dropping[MOST_SUBTASKS:]:
        lines.append(f"So did {counted(len(rest), 'other subtask')}.")
    if by_merge := json.loads(row.get("merge_dropped", "[]")):
        lines.append(f"The `merge` function wrote files that were dropped: {listed(by_merge)}.")
    found = [" ".join([*lines, WHY_DROPPED])] if lines else []
    stranded = [each for each in subtasks if each.dropped_branches and each.id not in redone]
    found += [
        f'Subtask "{clip(each.id, 80)}" left work in git that was not kept, since it does not lead '
        f"to HEAD: {listed(each.dropped_branches)}."
        for each in stranded[:MOST_SUBTASKS]
    ]
    found += json.loads(row.get("reading_warnings", "[]"))
    if cut := [each.id for each in subtasks if each.saw_part and each.id not in redone]:
        found.append(f"These were given more than fits their model's window: {listed(cut)}. {CUT}")
    if error := row.get("outputs_left_out"):
        found.append(f"Its subtasks are shown without their outputs. {error}")
    if error := row.get("dead_notice"):
        found.append(f"A notice of this job was never delivered by `notify`. {error}")
    return found
