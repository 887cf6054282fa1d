"""A YAML file that a user wrote, which can say on which line any of its values stands."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, NodeEvent, ScalarEvent
from ruamel.yaml.scanner import Scanner, ScannerError

from fairstep import limits
from fairstep.errors import InputError
from fairstep.files import read_user_text

Place = Sequence[str | int]
_DEEPEST = f"{limits.YAML_DEPTH} levels of nesting"
_CYCLE = "this alias lies within the value that it stands for. Remove it."
_TEXT, _NULL, _MERGE, _DATE, _ORDERED = (
    f"tag:yaml.org,2002:{name}" for name in ("str", "null", "merge", "timestamp", "omap")
)
_TOO_MUCH = "Split it, or move data into a file that it names."


class Unquoted(str):
    """A value that was typed with no quotes around it."""


@dataclass(frozen=True)
class YamlFile:
    path: Path
    text: str
    data: Any

    @classmethod
    def read(cls, path: Path, is_text: Callable[[Place], bool] = lambda _: False) -> Self:
        """Values at places where `is_text` are kept as typed, so that a name such as 2.10 does not become 2.1."""
        limits.check_size(path, limits.YAML_BYTES, _TOO_MUCH)
        # Text pasted from a web page is often indented with no-break spaces, which YAML takes for letters.
        text = read_user_text(path).replace("\u00a0", " ")
        try:
            _check_limits(path, text)
            nodes = list(_parser().compose_all(text))
            for node in nodes:
                _check_commas(path, text, node, set())
                _keep_as_typed(node, (), is_text, set())
            documents = [data for node in nodes if (data := _parser().constructor.construct_document(node)) is not None]
        except MarkedYAMLError as error:
            raise InputError(_syntax_message(path, text, error)) from None
        except (YAMLError, ValueError, TypeError, LookupError, AttributeError, AssertionError, OverflowError) as error:
            # ruamel raises all these, for a tag or a directive that does not fit.
            raise InputError(f"{path}: this is not valid YAML: {error}") from None
        if len(documents) > 1:
            raise InputError(f"{path}: holds {len(documents)} YAML documents. Remove the '---' between them.")
        return cls(path, text, documents[0] if documents else None)

    def describe(self, place: Place, problem: str) -> str:
        """For example "suite.yaml:7: arms[1].dtype: <problem>"."""
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place).lstrip(".")
        return f"{self.path}:{self._line(place)}: {keys + ': ' if keys else ''}{problem}"

    def error(self, place: Place, problem: str) -> InputError:
        return InputError(self.describe(place, problem))

    def typed(self, place: Place) -> Any:
        """The value at `place`, with each number or word in it as its text. A lone value stands for a list of one."""
        value = self.as_typed
        for key in place:
            if isinstance(value, dict) and isinstance(key, str):
                value = value[key] if key in value else next(v for k, v in value.items() if fold_key(k) == key)
            elif isinstance(value, list) and isinstance(key, int):
                value = value[key]
        return value

    @cached_property
    def as_typed(self) -> Any:
        return _as_typed(self._root)

    @cached_property
    def _root(self) -> Node | None:
        """Composed anew, since constructing the data moves merged keys about."""
        return next((node for node in _parser().compose_all(self.text) if node.tag != _NULL), None)

    def _line(self, place: Place) -> int:
        """The line of the deepest part of `place` that the file has."""
        node, line = self._root, 0
        for key in place:
            if isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
                line = node.start_mark.line
            elif isinstance(node, MappingNode):
                pairs = [pair for pair in node.value if fold_key(pair[0].value) == fold_key(key)]
                if not pairs:
                    break
                line, node = pairs[0][0].start_mark.line, pairs[0][1]
        return line + 1


def fold_key(key: object) -> str:
    """`Target-Error` and `target error` are both `target_error`."""
    return re.sub(r"[-\s]+", "_", str(key).strip()).casefold()


@dataclass
class _Extent:
    """Of a value, with every alias in it written out."""

    values: int = 1
    characters: int = 0
    depth: int = 0
    is_open: bool = False

    def add(self, inner: "_Extent") -> None:
        self.values += inner.values
        self.characters += inner.characters
        self.depth = max(self.depth, inner.depth + 1)


def _check_limits(path: Path, text: str) -> None:
    """From the parser's events, so that nothing is built, and the slow parser stops where a limit is passed."""
    total, nest = _Extent(0), [_Extent()]
    anchors: dict[str | None, _Extent] = {}
    for event in _parser().parse(text):
        if isinstance(event, CollectionEndEvent):
            (ended := nest.pop()).is_open = False
            nest[-1].add(ended)
        elif isinstance(event, NodeEvent):
            if isinstance(event, AliasEvent):
                found = anchors.get(event.anchor, _Extent())
            elif isinstance(event, ScalarEvent):
                found = anchors[event.anchor] = _Extent(characters=len(event.value))
            else:
                found = anchors[event.anchor] = _Extent(depth=1, is_open=True)
            total.add(found)
            is_cycle = isinstance(event, AliasEvent) and found.is_open
            if problem := _CYCLE if is_cycle else _excess(total, len(nest) - 1 + found.depth):
                raise InputError(f"{path}:{event.start_mark.line + 1}: {problem}")
            if found.is_open:
                nest.append(found)
            else:
                nest[-1].add(found)


def _excess(total: _Extent, depth: int) -> str | None:
    over = "with any aliases written out, it is over the limit of"
    if depth > limits.YAML_DEPTH:
        return f"{over} {_DEEPEST}. Flatten it."
    if total.values > limits.YAML_VALUES:
        return f"{over} {limits.YAML_VALUES:,} keys and values. {_TOO_MUCH}"
    if total.characters > limits.YAML_BYTES:
        return f"{over} {limits.size(limits.YAML_BYTES)}. {_TOO_MUCH}"
    return None


def _check_commas(path: Path, text: str, node: Node, seen: set[int]) -> None:
    """Within brackets or braces YAML reads 1,024 as 1 and 24. In a list only a leading zero gives that away."""
    if not isinstance(node, MappingNode | SequenceNode) or id(node) in seen:
        return
    seen.add(id(node))
    is_mapping = isinstance(node, MappingNode)
    for first, *rest in node.value if is_mapping else ([child] for child in node.value):
        at = first.start_mark.index
        is_piece = node.flow_style and re.match(r"\d,\d{3}\b(?!:)", text[max(0, at - 2) : at + 4])
        if is_piece and (is_mapping or str(first.value).startswith("0")):
            problem = "within brackets or braces a comma ends a number. Leave out its commas, or put it in quotes."
            raise InputError(f"{path}:{first.start_mark.line + 1}: {problem}")
        for child in (first, *rest):
            _check_commas(path, text, child, seen)


def _keep_as_typed(node: Node, place: Place, is_text: Callable[[Place], bool], seen: set[int]) -> None:
    if isinstance(node, ScalarNode):
        is_value = node.tag not in (_NULL, _MERGE) and not str(node.tag).startswith("!")
        if node.tag == _DATE or (is_text(place) and is_value):
            node.tag = _TEXT
    elif id(node) not in seen:  # An alias may lead here again.
        seen.add(id(node))
        children = node.value if isinstance(node, MappingNode) else enumerate(node.value)
        for key, child in children:
            if isinstance(key, ScalarNode):
                _keep_as_typed(key, place, is_text, seen)
            _keep_as_typed(child, (*place, key if isinstance(key, int) else fold_key(key.value)), is_text, seen)


def _as_typed(node: Node | None) -> Any:
    if isinstance(node, SequenceNode):
        entries = list(map(_as_typed, node.value))
        return {key: value for pair in entries for key, value in pair.items()} if node.tag == _ORDERED else entries
    if isinstance(node, MappingNode):
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, child in node.value:
            value = _as_typed(child)
            if key.tag == _MERGE:
                for inherited in value if isinstance(value, list) else [value]:
                    merged = inherited | merged
            else:
                own[str(key.value)] = value
        return merged | own
    if isinstance(node, ScalarNode):
        return node.value if node.style else Unquoted(node.value)
    return None


class _Scanner(Scanner):
    def fetch_flow_collection_start(self, *arguments: Any, **named: Any) -> None:
        """It looks a thousand brackets ahead of the events, in a time that grows as their square."""
        if self.flow_level > limits.YAML_DEPTH:
            raise ScannerError(problem=f"it is over the limit of {_DEEPEST}", problem_mark=self.reader.get_mark())
        super().fetch_flow_collection_start(*arguments, **named)


def _parser() -> YAML:
    parser = YAML(typ="safe", pure=True)
    parser.Scanner = _Scanner
    return parser


def _syntax_message(path: Path, text: str, error: MarkedYAMLError) -> str:
    line = error.problem_mark.line if error.problem_mark else 0
    written = "".join(text.split("\n")[line : line + 1])
    hint = " Indent with spaces, not tabs." if "\t" in written else ""
    if written.startswith("```"):
        hint = " Remove the ``` lines, which came with text copied from Markdown."
    if "mapping values are not allowed" in str(error.problem):
        hint = " Check the indentation, and put quotes around text that holds ': '."
    if re.search("undefined alias|for the tag", str(error.problem)):
        hint = " Put quotes around a value that begins with * or !."
    # What follows these words is a value, which may be secret.
    problem = re.split(r' with value "|(?<=undefined alias) |(?<=for the tag) ', str(error.problem))[0]
    return f"{path}:{line + 1}: this is not valid YAML: {problem}.{hint}"
