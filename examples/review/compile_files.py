"""Read a JSON list of paths, and print [path, line, message] for each that does not compile."""

import json
import sys
from pathlib import Path


def main() -> None:
    errors = []
    for file in json.load(sys.stdin):
        try:
            compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)
        except SyntaxError as error:
            errors.append((file, max(error.lineno or 1, 1), error.msg))
        except ValueError as error:
            errors.append((file, 1, str(error)))
        except (RecursionError, MemoryError):
            errors.append((file, 1, "nested too deeply"))
    json.dump(errors, sys.stdout)


if __name__ == "__main__":
    main()
