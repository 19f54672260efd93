"""What each specialty looks for, and how much it matters.

The list is short on purpose: with whole families of rules switched on, a thousand remarks on style
bury the one `pickle.loads`.
"""

import sys
from typing import Literal, NamedTuple

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
SPECIALTIES = ("syntax", "security", "performance", "practices")

# The one code that comes from Python's compiler. The rest are ruff's.
COMPILE = "compile"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class Rule(NamedTuple):
    severity: Severity
    specialty: str
    codes: str
    problem: str
    # Off where the analyser's message says more than the line does, or the line holds a secret.
    quote_line: bool = True


# In the order of the report.
RULES = (
    Rule("high", "syntax", COMPILE, f"The file does not compile on Python {PYTHON}", False),
    Rule("high", "syntax", "F821 F822 F823", "A name is used but not defined", False),
    Rule(
        "high",
        "syntax",
        "F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525 PLE1205 PLE1206 PLE1300 PLE1307",
        "A format string does not fit its arguments",
    ),
    Rule("high", "security", "S602 S604 S605", "A shell runs this command: input can add its own"),
    Rule("high", "security", "S608 S610 S611", "SQL is built from strings: pass parameters"),
    Rule("high", "security", "S102 S307", "Text is run as code: it must never come from outside"),
    Rule("high", "security", "S301 S302 S506", "Loading this data can run any code that it names"),
    Rule("high", "security", "S323 S501 S507", "The other end's identity is not checked"),
    Rule("high", "security", "S201", "The debugger lets any visitor run code"),
    Rule("high", "security", "S202", "Unless filtered, an archive can write outside its folder"),
    Rule(
        "medium",
        "syntax",
        "F631 F632 F634 PLW0129 PLW0177",
        "A condition does not test what it seems to",
    ),
    Rule("medium", "syntax", "F601 F811 B025", "A second definition hides or repeats one", False),
    Rule("medium", "syntax", "B015 PLW0133", "A comparison or exception is made, then dropped"),
    Rule("medium", "syntax", "W605", "A backslash escape is invalid: use a raw string"),
    Rule("medium", "security", "S105 S106 S107", "A secret may be written in the code", False),
    Rule("medium", "security", "S303 S304 S305 S324 S502 S505", "The hash or cipher is weak"),
    Rule("medium", "security", "S308 S701 S704", "HTML is not escaped"),
    Rule("medium", "security", "S103 S108 S306", "Other users can read or replace this file"),
    Rule(
        "medium",
        "performance",
        "ASYNC210 ASYNC212 ASYNC220 ASYNC221 ASYNC222 ASYNC230 ASYNC250 ASYNC251",
        "A blocking call stalls the whole event loop",
    ),
    Rule("medium", "performance", "S113", "A request has no timeout, so it can hang for ever"),
    Rule("medium", "performance", "B019", "A cache on a method keeps its instances alive"),
    Rule("medium", "performance", "RUF017", "Summing lists takes quadratic time"),
    Rule("medium", "practices", "B006 B039 RUF024", "A mutable default is shared by all its users"),
    Rule("medium", "practices", "B023", "A closure sees only the loop variable's last value"),
    Rule("medium", "practices", "B012", "Leaving a `finally` block discards the exception"),
    Rule("medium", "practices", "RUF006", "Nothing holds this task, so it can vanish unfinished"),
    Rule("medium", "practices", "E722", "A bare `except` also catches Ctrl-C and exit"),
    Rule("medium", "practices", "S110 S112", "Every error is swallowed without a trace"),
    Rule("medium", "practices", "PLW1641", "`__eq__` without `__hash__` makes a class unhashable"),
    Rule("medium", "practices", "B020", "A loop overwrites the thing that it loops over"),
    Rule("medium", "practices", "C901", "A function has too many branches to test", False),
    Rule("low", "syntax", "F841", "A value is assigned and never used", False),
    Rule("low", "security", "S104", "A server listens on every interface"),
    Rule("low", "security", "S311", "`random` is predictable: use `secrets` if that matters"),
    Rule("low", "performance", "RUF015 PERF101 C419", "A whole list is built where none is needed"),
    Rule("low", "performance", "PERF401 PERF402 PERF403", "A comprehension would beat this loop"),
    Rule("low", "performance", "G001 G002 G003 G004", "A log message is built even when unused"),
    Rule("low", "practices", "SIM115", "A file stays open if an error comes first: use `with`"),
    Rule("low", "practices", "DTZ003 DTZ004 DTZ005 DTZ006", "A time has no zone"),
    Rule("low", "practices", "B904", "A new exception does not name its cause: add `from`"),
)

BY_CODE = {code: rule for rule in RULES for code in rule.codes.split()}
