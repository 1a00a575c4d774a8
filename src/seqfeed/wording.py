"""How messages spell the options that they advise: as in Python, or as on the command line."""

from __future__ import annotations

import json
import shlex

#: True while a command runs. It holds for the whole process, since any thread may fail.
in_command = False


def either(python: str, command: str) -> str:
    return command if in_command else python


def option(name: str, value: str | None = None) -> str:
    """Spell an argument that the commands have as a flag of the same name."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return either(f"{name}=", flag)
    return either(f"{name}={json.dumps(value)}", f"{flag} {shlex.quote(value)}")


def reading(python: str, command: str | None = None) -> str:
    """Spell an option of `read_table`, which the commands take after `--read`."""
    return either(python, f"--read {shlex.quote(command or python)}")


def typed(column: str, dtype: str) -> str:
    """Spell the option that gives a column a type. "int64[]" stands for a sequence."""
    kind = f'sf.Seq("{dtype[:-2]}")' if dtype.endswith("[]") else f'"{dtype}"'
    return reading(f"types={{{column!r}: {kind}}}", f"types={json.dumps({column: dtype})}")


def columns() -> str:
    return either("columns=[...]", "--columns")


def feature_list(column: str) -> str:
    return either(f"feature_lists=[{column!r}]", f"--feature-lists {shlex.quote(column)}")
