"""Short names for commands, made of what sets each apart."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePath

_LONGEST = 28
_PLAIN = "plain"
_PLACES = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")


def arm_names(commands: Sequence[str]) -> list[str]:
    """`python train.py` and `python train.py --batch 8` are `plain` and `batch=8`."""
    if len(commands) == 1:
        return [script_name(commands[0])]
    settings = list(map(_settings, commands))
    own = [[one for one in some if any(one not in other for other in settings)] for some in settings]
    for shorten in (_without_folders, _with_folders):
        names = [",".join(map(shorten, some)) or _PLAIN for some in own]
        if len(set(names)) == len(names) and all(len(name) <= _LONGEST and name.isprintable() for name in names):
            return names
    return [_PLACES[place] if place < len(_PLACES) else f"command-{place + 1}" for place in range(len(commands))]


def script_name(command: str) -> str:
    words = shlex.split(command)
    modules = (word for option, word in pairwise(words) if option == "-m")
    files = (PurePath(word).name for word in words if word.endswith((".py", ".sh")) and "=" not in word)
    program = next((PurePath(word).name for word in words if "=" not in word), "")
    return next(files, None) or next(modules, None) or program or "script"


def _settings(command: str) -> list[str]:
    """Its words, with each option joined to its value."""
    settings: list[str] = []
    for word in shlex.split(command):
        is_a_value = not re.match(r"--?[A-Za-z]", word) and not word.endswith(".py")
        if settings and is_a_value and re.fullmatch(r"--?[A-Za-z][\w.-]*", settings[-1]):
            settings[-1] += f"={word}"
        else:
            settings.append(word)
    return [setting.lstrip("-") or setting for setting in settings]


def _without_folders(setting: str) -> str:
    return re.sub(r"[^=]*/", "", setting.rstrip("/"))


def _with_folders(setting: str) -> str:
    return re.sub(r"/bin/python[\d.]*$", "", setting).strip("./").replace("/", "-")
