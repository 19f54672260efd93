"""The cells of a CSV file or of a sheet."""

from dataclasses import dataclass, field

Row = list[str]


@dataclass
class Grid:
    lines: list[int]
    """The line on which each row starts, or the number that a spreadsheet shows beside it."""
    rows: list[Row]
    """Those that hold anything."""
    name: str = ""
    """The sheet's."""
    delimiter: str = ""
    """The CSV file's."""
    summing: set[int] = field(default_factory=set)
    """The lines that have a formula which adds up rows."""

    def is_after_gap(self, index: int) -> bool:
        """Whether an empty row comes before this one."""
        if not index or (step := self.lines[index] - self.lines[index - 1]) == 1:
            return False
        return not self.delimiter or step > 1 + sum(c.count("\n") for c in self.rows[index - 1])
