"""A suite's file, which knows the credentials that were typed into it, and keeps them out of what others see."""

import contextlib
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from ruamel.yaml import MappingNode, Node, ScalarNode, SequenceNode

from fairstep.records.privacy.credentials import credentials_in, names_in, spans_in
from fairstep.records.privacy.scrub import Scrubber
from fairstep.suite.schema import Section
from fairstep.yamlfile import Place, YamlFile, fold_key

_Section = TypeVar("_Section", bound=Section)
_LINES = ("script", "args")
_NAMES = ("name", "arms", "arm", "workload", "baseline", "candidate")


class Written(NamedTuple):
    """Where an arm comes from."""

    entry: int
    in_grid: Mapping[tuple[str, ...], int]
    """For each key whose value its grid gave, the place of that value in its list."""


@dataclass(frozen=True)
class SuiteFile(YamlFile):
    arms: Sequence[Written] = ()
    """Only once its grids are expanded. An arm's place is then that among the expanded ones."""

    @cached_property
    def credentials(self) -> list[str]:
        """Those in its values first, so that editing a comment renumbers none of them."""
        found = credentials_in(_with_commands_split(self.as_typed))
        comments = "\n".join(self._between_values())
        return list(dict.fromkeys([*found, *(comments[start:end] for start, end in spans_in(comments))]))

    @cached_property
    def scrubber(self) -> Scrubber:
        return Scrubber({}, self.credentials)

    def describe(self, place: Place, problem: str) -> str:
        place_shown = super().describe(self._as_written(place), "")
        return self.scrubber.name(place_shown) + self.scrubber.text(problem)

    def typed(self, place: Place) -> Any:
        return super().typed(self._as_written(place))

    def published_text(self) -> str:
        """A value is replaced whole, since YAML may have folded or escaped it. The suite stays valid."""
        pieces = []
        for between, (name, node) in zip(self._between_values(), self._values, strict=False):
            written = self.text[node.start_mark.index : node.end_mark.index]
            if (shown := self._shown(name, node.value)) != node.value:
                anchor = re.match(r"(&\S+\s+)?", written)
                assert anchor
                written = anchor[0] + json.dumps(shown, ensure_ascii=False) + written[len(written.rstrip()) :]
            elif node.style in ("|", ">"):  # Its first line may have a comment.
                written = self.scrubber.text(written)
            pieces += [self.scrubber.text(between), written]
        return "".join([*pieces, self.scrubber.text(self._between_values()[-1])])

    def with_public_names(self, section: _Section) -> _Section:
        """Names go into those of folders and files, where nothing could replace a part of them later."""
        changed: dict[str, Any] = {}
        for key, value in section:
            if isinstance(value, list) and all(isinstance(entry, Section) for entry in value):
                entries = list(map(self.with_public_names, value))
            elif key in _NAMES and value:
                entries = self.scrubber.data(value)
            else:
                continue
            if entries != value:
                changed[key] = entries
        return section.model_copy(update=changed)

    def _as_written(self, place: Place) -> Place:
        if not self.arms or len(place) < 2 or place[0] != "arms":
            return place
        (entry, in_grid), rest = self.arms[int(place[1])], tuple(place[2:])
        for keys, number in in_grid.items():
            if rest[: len(keys)] == keys:
                return ["arms", entry, "grid", *keys, number, *rest[len(keys) :]]
        return ["arms", entry, *rest]

    def _shown(self, name: str, value: str) -> str:
        if fold_key(name) == "command":
            words = _words(value)
            shown = self.scrubber.setting("", words)
            return value if shown == words else shlex.join(shown) if len(words) > 1 else shown[0]
        if fold_key(name) in _LINES:
            return self.scrubber.text(value)
        if not name or fold_key(name) in _NAMES:
            return self.scrubber.name(value)
        return str(self.scrubber.setting(name, value))

    @cached_property
    def _values(self) -> list[tuple[str, ScalarNode]]:
        """Each key and value once, in the file's order, and a value with the name that it stands under."""
        by_start: dict[int, tuple[str, ScalarNode]] = {}
        for name, node in _scalars(self._root, ""):
            if node.value and (node.start_mark.index not in by_start or credentials_in(node.value, name)):
                by_start[node.start_mark.index] = name, node
        return [by_start[start] for start in sorted(by_start)]

    def _between_values(self) -> list[str]:
        """Punctuation and comments."""
        starts = [0, *(node.end_mark.index for _, node in self._values)]
        ends = [*(node.start_mark.index for _, node in self._values), len(self.text)]
        return [self.text[start:end] for start, end in zip(starts, ends, strict=True)]


def _scalars(node: Node | None, name: str) -> Iterator[tuple[str, ScalarNode]]:
    if isinstance(node, ScalarNode):
        yield name, node
    elif isinstance(node, MappingNode):
        for key, child in node.value:
            yield from _scalars(key, "")
            yield from _scalars(child, str(key.value))
    elif isinstance(node, SequenceNode):
        names = names_in([child.value for child in node.value], "words" if fold_key(name) == "command" else name)
        for child, own in zip(node.value, names, strict=True):
            yield from _scalars(child, own)


def _with_commands_split(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_commands_split(inner, fold_key(name)) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_commands_split, value))
    return _words(value) if key in ("command", *_LINES) and isinstance(value, str) else value


def _words(command: str) -> list[str]:
    with contextlib.suppress(ValueError):
        return shlex.split(command)
    return [command]
