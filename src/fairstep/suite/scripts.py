"""A script's command line: filling it in, and reading from it its files, its threads and its interpreter."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from fairstep.errors import suggest
from fairstep.records.model import THREADS_SETTING
from fairstep.suite.data import as_named

OWN = "own"
"""The name of the environment that is whatever the command finds: its user's PATH, variables and home."""
SCRIPT_BINDING = {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"}
"""What `bind: true` sets for a script."""
_PLACEHOLDER_OR_QUOTE = re.compile(r"""\\.|['"]|\$\{[^}]*\}|\{([A-Za-z_]\w*)\}""", re.DOTALL)
_PROGRAM = re.compile(r"""\s*(?:\w+=(?:[^\s'"]|'[^']*'|"[^"]*")*\s+)*((?:[^\s'";&|]|'[^']*'|"[^"]*")+)""")
_OF_A_PYTHON = re.compile(r"python[\d.]*|torchrun|accelerate")
_PIECE = re.compile(
    r"""(?P<stray>(?<!\S)\\ )|\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?P<comment>(?<!\S)#[^\n]*)"""
    r"|(?P<curly>(?<![^\s=])[\u2018\u201c\u2013\u2014])",
    re.DOTALL,
)
_TRAINS = re.compile(r"python|torchrun|accelerate|\.py\b|\.sh\b")
_LARGEST_WRAPPER_BYTES = 2**20


def cleaned(line: str) -> str:
    """Without its comments, and with continued lines joined. Raises ValueError with a remedy."""

    def kept(piece: re.Match[str]) -> str:
        if piece["stray"]:
            raise ValueError("a backslash stands before a space. In a suite, write several lines below `script: |`.")
        if piece["curly"]:
            raise ValueError(f"a shell does not take {piece[0]} for a quote or a dash. Type it anew, as ', \" or --.")
        return "" if piece["comment"] or piece[0] == "\\\n" else piece[0]

    return _PIECE.sub(kept, line.replace("\r\n", "\n")).strip()


def check_line(line: str) -> None:
    """Of a `cleaned` one. Raises ValueError with a remedy."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise ValueError(f"a shell cannot read this command: {str(error).lower()}.") from None
    if not words or "\0" in line:
        raise ValueError("this is not a command. Write it like `python train.py`.")
    if words[0].endswith(".py") and "/" not in words[0]:
        raise ValueError(f"a command begins with its program. Write `python {words[0]}`.")
    if _split(line)[-1] == "&":
        raise ValueError("Fairstep waits for the command itself. Leave out the & at its end.")


def with_args(line: str, args: str) -> str:
    """Raises ValueError if they would go to another program than the one that trains."""
    bare = _PIECE.sub("x", line)
    *before, last = re.split(r"[|;\n]|(?<![<>])&(?!>)", bare)
    if args and not _TRAINS.search(last) and any(map(_TRAINS.search, before)):
        raise ValueError(
            "these would go to the last program of the command, which does not train. "
            "Put {name} where they belong, and give it under `params`."
        )
    return f"{line} {args}".strip()


def filled(line: str, params: Mapping[str, object]) -> str:
    """With each `{name}` replaced. A value is one word, or none if it is empty. Raises ValueError if unknown."""
    quote = ""

    def replaced(match: re.Match[str]) -> str:
        nonlocal quote
        if match[0] in "'\"" and quote in ("", match[0]):
            quote = "" if quote else match[0]
        if (name := match[1]) is None or (name not in params and quote):
            return match[0]
        if name not in params:
            raise ValueError(f"the command has {{{name}}}, which `params` does not give. {suggest(name, params)}")
        value = shlex.quote(text := str(params[name]))
        if not text:  # So that a flag can be left out.
            return ""
        if text.startswith("~/"):
            value = f'"$HOME"{shlex.quote(text[1:])}'
        return text if value == text else f"{quote}{value}{quote}"

    return _PLACEHOLDER_OR_QUOTE.sub(replaced, line)


def placeholders(line: str) -> set[str]:
    return set(filter(None, _PLACEHOLDER_OR_QUOTE.findall(line)))


def threads_of(line: str) -> int | None:
    """If it begins by setting OMP_NUM_THREADS, that is its arm's `threads`."""
    return int(found[2]) if (found := THREADS_SETTING.match(line)) else None


def words_of(line: str, folder: Path) -> list[str]:
    """With those of the shell scripts that it names, and without its interpreter."""
    words = _split(line)
    for wrapper in [folder / word for word in words if word.endswith((".sh", ".bash"))]:
        if os.path.isfile(wrapper) and wrapper.stat().st_size < _LARGEST_WRAPPER_BYTES:  # noqa: PTH113
            words += re.findall(r"[\w./=-]+", wrapper.read_text(errors="replace"))
    return [word for word in words if not _OF_A_PYTHON.fullmatch(Path(word).name)]


def runnable(line: str, folder: Path, is_own: bool) -> str:
    """An interpreter that is named by a path is found from the user's `folder`, or else is the environment's."""
    # Fairstep gets into a script through PYTHONPATH, so a command that sets that must keep what is there.
    line = re.sub(r"(?<!\S)PYTHONPATH=(?!\S*PYTHONPATH)", 'PYTHONPATH="$PYTHONPATH":', line)
    if not (found := _PROGRAM.match(line)) or "$" in found[1]:
        return line
    program = Path((_split(found[1]) or [""])[0])
    if len(program.parts) < 2 or not _OF_A_PYTHON.fullmatch(program.name):
        return line
    name = "python" if program.name.startswith("python") else program.name
    wanted = shlex.quote(str(as_named(folder, str(program)))) if is_own else name
    return line[: found.start(1)] + wanted + line[found.end(1) :]


def _split(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    return list(lexer)
