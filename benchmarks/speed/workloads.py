"""What the scripted model plans for each goal, and the right answer. Both sides import this."""

# Name: jobs, subtasks in each, and the seconds that the model's delays alone take.
WORKLOADS = {
    "8 subtasks": (1, 8, 4.0),
    "uneven": (1, "uneven", 6.5),
    "100 subtasks": (1, 100, 4.0),
    "50 jobs of 8": (50, 8, 4.0),
    "1,000 subtasks": (1, 1000, 4.0),
}


def goals(name):
    jobs, shape, _ = WORKLOADS[name]
    return [f"Goal: square {shape} from {job}" for job in range(jobs)]


def plan(goal):
    """Each subtask squares a number and adds the result that it comes after."""
    *_, shape, _, start = goal.split()
    if shape != "uneven":
        return [_subtask(n, int(start), 1.0, []) for n in range(int(shape))]
    # Four chains of four, each with its slow link in another place.
    return [
        _subtask(n, int(start), 1.5 if n // 4 == n % 4 else 0.25, [f"s{n - 1}"] if n % 4 else [])
        for n in range(16)
    ]


def _subtask(number, start, delay, after):
    instruction = f"Square {start + number} in {delay}"
    return {"id": f"s{number}", "worker": "clerk", "instruction": instruction, "after": after}


def right_answer(goal):
    results = {}
    for each in plan(goal):
        square = int(each["instruction"].split()[1]) ** 2
        results[each["id"]] = square + sum(results[name] for name in each["after"])
    return [str(result) for result in results.values()]
