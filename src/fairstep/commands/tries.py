"""Turns the `--try` flags of `fairstep tune` into an arm's `tune`."""

import contextlib
import csv
import re
from collections.abc import Sequence
from typing import Any

from fairstep.errors import InputError
from fairstep.suite import scripts
from fairstep.suite.searches.tunes import AND_SO_ON, AUTO

_EXAMPLE = "Write it like --try batch=32,64."
_DOUBLING = "To go on doubling, end whole numbers with three dots, as in 32,64,..."


def tried_values(tries: Sequence[str]) -> dict[str, list[str]]:
    """By name. A value that holds a comma is put in double quotes, as in CSV."""
    found: dict[str, list[str]] = {}
    for typed in tries:
        name, equals, text = typed.partition("=")
        name = name.strip().strip("{}")
        if not equals or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise InputError(f"--try: this needs a name of letters, digits and underscores, and an '='. {_EXAMPLE}")
        text = " ".join(text.splitlines()).strip()
        if re.fullmatch(r"\[[^][]*\]", text):
            text = text[1:-1]
        values = [value.strip() for value in next(csv.reader([text], skipinitialspace=True), [])]
        if not any(values):
            raise InputError(f"--try {name}: this has no value. {_EXAMPLE}")
        if len(values) == 1 and re.fullmatch(r"[\d.]+([ ;]+[\d.]+)+", values[0]):
            raise InputError(f"--try {name}: put commas between the values. {_EXAMPLE}")
        if ranges := [one for one in values if re.fullmatch(r"\d+(\.\.+|…)\d*" + r"|\d+-\d+" * (not values[1:]), one)]:
            raise InputError(f"--try {name}: write out the values in place of {ranges[0]}. {_EXAMPLE} {_DOUBLING}")
        found[name] = list(dict.fromkeys([*found.get(name, []), *values]))
    return found


def tune_of(command: str, tried: dict[str, list[str]], auto: bool) -> Any:
    if not tried:
        return "auto"
    filling = scripts.placeholders(command)
    params = {name: list(map(_number_or_text, values)) for name, values in tried.items() if name in filling}
    for name, own in params.items():
        doubles = own[-1] in AND_SO_ON and {type(one) for one in own[:-1]} == {int}
        if not doubles and any(one in AND_SO_ON for one in own):
            raise InputError(f"--try {name}: `...` cannot stand there. {_DOUBLING}")
    variables = {name: values for name, values in tried.items() if name not in filling}
    for name, values in variables.items():
        if re.search(rf"(?<![\w-]){name}=", command) or re.search(rf"--{name.replace('_', '[-_]')}\b", command):
            raise InputError(
                f"--try {name}: the command has a value of its own for that. Write {{{name}}} in place of the value."
            )
        if any(one in AND_SO_ON for one in values):
            raise InputError(f"--try {name}: `...` is for a name that fills {{{name}}} in the command.")
    return {key: given for key, given in {"auto": auto, "params": params, "vars": variables}.items() if given}


def check_filled(command: str, tried: dict[str, list[str]]) -> None:
    """Raises ValueError with a remedy."""
    try:
        scripts.filled(command, dict.fromkeys(tried, "value"))
    except ValueError:
        name = min(scripts.placeholders(command) - tried.keys())
        if spare := sorted(tried.keys() - scripts.placeholders(command)):
            raise ValueError(f"it has {{{name}}}, but --try names {spare[0]}. Give values for {name}.") from None
        raise ValueError(f"no --try gives values for {{{name}}}. Add some, as in --try {name}=1,2.") from None


def misleading(command: str, tried: dict[str, list[str]]) -> list[str]:
    """A warning for each variable that is named like a key of an arm."""
    return [
        f"--try {name} sets an environment variable called `{name}`, which does nothing unless your script reads it. "
        f"To have Fairstep try its own setting of that name, use --auto."
        for name in tried
        if name in AUTO and name not in scripts.placeholders(command)
    ]


def _number_or_text(value: str) -> object:
    """A number only if it would be written back as it was typed."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if str(kind(value)) == value and value not in ("inf", "-inf", "nan"):
                return kind(value)
    return value
