"""Keeps private paths and credentials out of a run, which is meant to be sent to others."""

import base64
import html
import json
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from fairstep.records.privacy.credentials import PLACEHOLDER, Span, credentials_in, is_credential, names_in, spans_in

# A shorter value is replaced only where its name gives it away, since "pw" elsewhere is something else.
_SHORTEST = 4
_SHORTEST_WITHIN_WORDS = 8
_LONGER_THAN_WORDS = 14
_SETTINGS = frozenset({"vars", "params", "defaults", "command"})
# Elsewhere a word is a name or one of Fairstep's own, even if it is also someone's password.
_FREE_TEXT = frozenset({"reason", "traceback", "error", "fallback", "title", "line", "script", "args"})
_FILE_NAMES = frozenset({"checksums", "key"})
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: repr(text)[1:-1],
    lambda text: repr(f'{text}"')[1:-2],  # Beside a double quote, a single one is escaped.
    lambda text: repr(text.encode())[2:-1],
    lambda text: text.replace("'", "''"),
    lambda text: shlex.quote(f" {text}")[2:-1],
    lambda text: quote(text, safe=""),
    quote,
    quote_plus,
    unquote,
    html.escape,
)


class Scrubber:
    def __init__(self, folders: Mapping[str, str], credentials: Iterable[str]) -> None:
        """`folders` maps each private folder to what is shown in its place.

        `credentials` are replaced wherever they stand, and any other where it looks like one. Each is shown as
        its number, which keeps two apart and says nothing of either.
        """
        known = list(dict.fromkeys(credentials))
        self._numbers = {value: number for number, value in enumerate(known, 1)}
        self._spelt = {spelling: value for value in known for spelling in _spellings(value)}
        self._spelt |= {value: value for value in known if value in self._spelt}
        self._anywhere = _any_of(self._spelt)
        self._in_names = _any_of(filter(_is_no_word, self._spelt))
        self._folders = {folder: shown for folder, shown in folders.items() if folder != "/"}
        longest_first = sorted(self._folders, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, longest_first))})(?![\w.-])")

    def text(self, text: str, file_name: str = "") -> str:
        return self._scrubbed(text, self._anywhere, file_name)

    def name(self, name: str) -> str:
        return self._scrubbed(name, self._in_names)

    def setting(self, name: str, value: Any) -> Any:
        """A variable, a parameter or a command, whose names say what is secret."""
        if isinstance(value, dict):
            return {self.name(key): self.setting(key, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self.setting, names_in(value, name), value))
        if is_credential(name, str(value)):
            return self._placeholder(str(value))
        if not isinstance(value, str):
            return value
        option, sign, given = value.partition("=")
        if sign and credentials_in(value) == [given]:
            return f"{self.name(option)}={self._placeholder(given)}"
        return self.text(value)

    def data(self, value: Any, key: str = "") -> Any:
        """Scrub every string in a JSON value."""
        if isinstance(value, str):
            if key in _FILE_NAMES:
                return self._unplaced(value)
            return self.text(value) if key in _FREE_TEXT else self.name(value)
        if not isinstance(value, dict | list) or key in _FILE_NAMES:
            return value
        if key in _SETTINGS:
            return self.setting("", value)
        if isinstance(value, dict) and key == "axes":  # Its values are those of the setting that it names.
            values = [one and self.setting(value["inner"] or "", one) for one in value["values"]]
            return self.data({**value, "values": None}) | {"values": values}
        if isinstance(value, dict):
            return {self.name(name): self.data(inner, name) for name, inner in value.items()}
        return [self.data(inner, key) for inner in value]

    def _scrubbed(self, text: str, known: re.Pattern[str], file_name: str = "") -> str:
        if len(text) < _SHORTEST or (text.isidentifier() and len(text) < 20 and not known.search(text)):
            return text  # Most are the keys of a record, and steps wait while it is written.
        spans = [match.span() for match in known.finditer(text) if not match["placeholder"]]
        parts, done = [], 0
        for start, end in _joined([*spans, *spans_in(text, file_name)]):
            parts += [text[done:start], self._placeholder(text[start:end])]
            done = end
        return self._unplaced("".join([*parts, text[done:]]))

    def _placeholder(self, found: str) -> str:
        value = found if found in self._numbers else self._spelt.get(found, found)
        return f"<secret {self._numbers.setdefault(value, len(self._numbers) + 1)}>"

    def _unplaced(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._folders.get(match[0], ""), text)


def _spellings(value: str) -> set[str]:
    """As it may be printed, also when that is escaped once more. The lines of a key may be printed apart."""
    value = value.encode(errors="replace").decode()
    if len(value.strip()) < _SHORTEST:
        return set()
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 2 * _SHORTEST_WITHIN_WORDS]
    spellings = {outer(inner(value)) for inner in _SPELLINGS for outer in _SPELLINGS} | {value.strip(), *lines}
    if len(value) >= _SHORTEST_WITHIN_WORDS:
        spellings.add(base64.b64encode(value.encode()).decode().rstrip("="))
    return {spelling for spelling in spellings if len(spelling) >= _SHORTEST}


def _is_no_word(spelling: str) -> bool:
    return len(spelling) >= (_LONGER_THAN_WORDS if spelling.isalpha() else _SHORTEST_WITHIN_WORDS)


def _any_of(spellings: Iterable[str]) -> re.Pattern[str]:
    patterns = [f"(?P<placeholder>{PLACEHOLDER})"]
    for spelling in sorted(spellings, key=lambda spelling: (-len(spelling), spelling)):
        if len(spelling) >= _SHORTEST_WITHIN_WORDS or not spelling.isalnum():
            patterns.append(re.escape(spelling))
        else:
            patterns.append(rf"(?:(?<![^\W_])(?<!\d\.)|(?<=\\n)){spelling}(?![^\W_]|\.\d)")
    return re.compile("|".join(patterns))


def _joined(spans: list[Span]) -> list[Span]:
    """Where two overlap, nothing of either may be left."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
