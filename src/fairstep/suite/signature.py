"""Learns a function's parameters from its text, without running it, and reads a suite's values as they are meant."""

import ast
import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fairstep.errors import suggest
from fairstep.suite import values
from fairstep.yamlfile import Unquoted

_WORDS = {
    "bool": "true or false",
    "float": "a number",
    "int": "a whole number",
    "str": "text",
    "Path": "a path",
}
_COLLECTIONS = ("list", "tuple", "set", "sequence", "iterable", "collection", "dict", "mapping")
_SWITCHES = {"y": "yes", "n": "no", "1": "yes", "0": "no"}
# As a default, these stand in for a number as often as for another word.
_STAND_INS = ("none", "off", "all", "full", "max", "default", "inf")
_UNKNOWN = object()
_MOST_IMPORTS, _MOST_HEADER_LINES = 5, 200


@dataclass(frozen=True)
class Parameter:
    required: bool = False
    default: Any = _UNKNOWN
    kind: str | None = None
    """The name of a simple annotation, which a value must fit."""
    hint: str | None = None
    """What a default or a union suggests. A value that does not fit is passed as it is."""
    optional: bool = False
    choices: tuple[Any, ...] = ()
    limits: dict[str, float] = field(default_factory=dict)
    element: "Parameter | None" = None
    """Stands for each value in a list or a mapping."""

    @property
    def plain_default(self) -> Any:
        """None unless it is a switch, a text or a finite number."""
        is_plain = isinstance(self.default, str | int) or (
            isinstance(self.default, float) and math.isfinite(self.default)
        )
        return self.default if is_plain else None

    def check(self, value: Any, typed: Any) -> Any:
        """The value as the function should get it. `typed` is its text in the suite. Raises ValueError."""
        if value is None and self.optional:
            return None
        if self.choices:
            return self._chosen(value, typed)
        if self.optional and value == "None" and isinstance(typed, Unquoted) and "str" not in (self.kind, self.hint):
            return None
        if self.kind is None:
            return self._hinted(value, typed)
        value = self._converted(value, typed)
        least, multiple = self.limits.get("least"), self.limits.get("multiple_of")
        if least is not None and value < least:
            raise ValueError(f"{value} is too small. The least is {least}.")
        if value > self.limits.get("most", value):
            raise ValueError(f"{value} is too large. The most is {self.limits['most']}.")
        if multiple and value % multiple:
            nearest = max(1, round(value / multiple)) * multiple
            raise ValueError(f"{value} is not a multiple of {multiple}. Did you mean {nearest}?")
        return value

    def _chosen(self, value: Any, typed: Any) -> Any:
        readings = [typed, value]
        if any(isinstance(choice, bool) for choice in self.choices):
            with contextlib.suppress(ValueError):
                readings.append(_switch(value))
        for reading in readings:
            for choice in self.choices:
                if str(choice).casefold() == str(reading).casefold():
                    return choice
        raise ValueError(f"{value!r} is not valid here. {suggest(value, map(str, self.choices))}")

    def _converted(self, value: Any, typed: Any) -> Any:
        if self.kind in ("int", "float"):
            with contextlib.suppress(ValueError):
                value = float(value) if isinstance(value, str) else value
            if isinstance(value, float) and not math.isfinite(value):
                raise ValueError(f"{value} is not finite, so it cannot be stored with the results.")
            if type(value) in (int, float) and (self.kind == "float" or value % 1 == 0):
                return int(value) if self.kind == "int" else value
        elif self.kind == "bool":
            return _switch(value)
        elif isinstance(value, str | int | float):
            return str(typed)
        raise ValueError(f"{value!r} is not {_WORDS[str(self.kind)]}.")

    def _hinted(self, value: Any, typed: Any) -> Any:
        element = self.element or Parameter()
        if isinstance(value, list):
            return [element.check(inner, text) for inner, text in zip(value, typed, strict=True)]
        if isinstance(value, dict):
            return {key: element.check(inner, typed[key]) for key, inner in value.items()}
        if self.hint == "str":
            return str(typed) if type(value) in (int, float) else value
        if self.hint == "int" and isinstance(value, float) and value.is_integer() and "." not in typed:
            return int(value)  # YAML reads 1e3 as a float.
        if not isinstance(value, str):
            return value
        with contextlib.suppress(ValueError):
            if self.hint == "bool":
                return _switch(value)
            if self.hint in ("int", "float") and math.isfinite(number := float(value)):
                return int(value) if value.lstrip("-").isdecimal() else number
        if self.hint != "word" and isinstance(typed, Unquoted) and value.lower() in ("off", "no"):
            raise ValueError(
                f"{value} may mean false, or the text '{value}', which Python takes for true. "
                "Write false, or put it in quotes, or annotate the parameter as bool or str."
            )
        return value


@dataclass(frozen=True)
class Signature:
    parameters: dict[str, Parameter]
    open_ended: bool
    """True if the function may take names that are not listed."""


def read_signature(file: Path, function: str, depth: int = 0) -> Signature:
    """Raises ValueError if the file plainly has no such function. `depth` counts the imports that led to it."""
    try:
        module = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        # The environment's Python may be newer than ours. If the fault is real, the worker reports it.
        return _suggested(_from_header(file, function))
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    if function not in functions and not {function, "*"} & set(_bound_names(module)):
        raise ValueError(f"{file.name} has no function '{function}'. {suggest(function, functions)}")
    if function not in functions:
        return _suggested(_made_otherwise(file, module, function, depth))
    parameters = _parameters(functions[function].args, _constants(module))
    if functions[function].decorator_list:  # What it makes may take other arguments.
        return _suggested(parameters)
    return Signature(parameters, open_ended=functions[function].args.kwarg is not None)


def _suggested(parameters: dict[str, Parameter]) -> Signature:
    """For a function that is probably the one called. Its types say how values are read, and refuse none."""
    return Signature({name: _lenient(parameter) for name, parameter in parameters.items()}, open_ended=True)


def _from_header(file: Path, function: str) -> dict[str, Parameter]:
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if found := re.search(rf"^def {re.escape(function)}(?:\[.*?\])?(\((?s:.*))", text, re.MULTILINE):
        header = "\n".join(found[1].splitlines()[:_MOST_HEADER_LINES])
        for bracket in re.finditer(r"\)\s*(?:->|:)", header):
            with contextlib.suppress(SyntaxError, ValueError):
                definition = ast.parse(f"def f{header[: bracket.start()]}): pass").body[0]
                assert isinstance(definition, ast.FunctionDef)
                return _parameters(definition.args, {})
    return {}


def _made_otherwise(file: Path, module: ast.Module, function: str, depth: int) -> dict[str, Parameter]:
    """Of one that is imported from a module of the user's, or is another name for one, or stands under an `if`."""
    for name, place in _definitions(file, module.body, function) if depth < _MOST_IMPORTS else ():
        if isinstance(place, ast.FunctionDef):
            return _parameters(place.args, _constants(module))
        with contextlib.suppress(OSError, ValueError):
            return read_signature(place, name, depth + 1).parameters
    return {}


def _definitions(file: Path, body: list[ast.stmt], function: str) -> Iterator[tuple[str, Path | ast.FunctionDef]]:
    """The last comes first, as it is the one that stays."""
    for node in reversed(body):
        match node:
            case ast.FunctionDef(name=name) if name == function:
                yield function, node
            case ast.If() | ast.Try():
                yield from _definitions(file, [*node.orelse, *node.body], function)
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name == function:
                is_partial = isinstance(value, ast.Call) and _name(value.func) == "partial" and value.args
                yield ast.unparse(value.args[0] if isinstance(value, ast.Call) and is_partial else value), file
            case ast.ImportFrom(level=level) if level <= len(file.parents):
                place = file.parents[max(0, level - 1)].joinpath(*(node.module or "__init__").split("."))
                for alias in (alias for alias in node.names if (alias.asname or alias.name) in (function, "*")):
                    for path in (Path(f"{place}.py"), place / "__init__.py"):
                        yield function if alias.name == "*" else alias.name, path


def _parameters(arguments: ast.arguments, constants: dict[str, Any]) -> dict[str, Parameter]:
    defaults = dict(zip(reversed(arguments.args), reversed(arguments.defaults), strict=False))
    defaults |= {name: node for name, node in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if node}
    return {
        argument.arg: _parameter(argument, defaults.get(argument), constants)
        for argument in (*arguments.args, *arguments.kwonlyargs)
    }


def _switch(value: object) -> bool:
    return values.truth(_SWITCHES.get(str(value).lower(), value))


def _bound_names(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name


def _constants(module: ast.Module) -> dict[str, Any]:
    constants = {}
    for node in module.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            constants[ast.unparse(target)] = _literal(node.value)
    return constants


def _parameter(argument: ast.arg, default: ast.expr | None, constants: dict[str, Any]) -> Parameter:
    value = _literal(default) if default else _UNKNOWN
    declared = _annotated(argument.annotation) if argument.annotation else Parameter()
    if not (declared.kind or declared.hint or declared.choices or declared.element):
        example = constants.get(default.id, _UNKNOWN) if isinstance(default, ast.Name) else value
        declared = replace(_like(example), optional=declared.optional)
    limits = constants.get("LIMITS")
    own = limits.get(argument.arg) if isinstance(limits, dict) and declared.kind in ("int", "float") else None
    return replace(
        declared,
        required=default is None,
        default=value,
        optional=declared.optional or value is None,
        limits=own if isinstance(own, dict) else {},
    )


def _like(example: object) -> Parameter:
    if isinstance(example, list | tuple):
        return Parameter(element=_like(example[0])) if len(set(map(type, example))) == 1 else Parameter()
    if example == "auto":  # The other values may be numbers, words, or true and false.
        return Parameter()
    if example in _STAND_INS:
        return Parameter(hint="word")
    return Parameter(hint=type(example).__name__) if type(example).__name__ in _WORDS else Parameter()


def _annotated(annotation: ast.expr) -> Parameter:
    members = list(_members(annotation))
    optional = any(_name(member) == "None" for member in members)
    typed = [_member(member) for member in members if _name(member) != "None"]
    if len(typed) == 1:
        return replace(typed[0], optional=optional)
    kinds = {member.kind for member in typed} | {type(one).__name__ for member in typed for one in member.choices}
    return Parameter(
        hint=next((kind for kind in _WORDS if kind in kinds and kind != "Path"), None),
        optional=optional,
        element=next((member.element for member in typed if member.element), None),
    )


def _members(annotation: ast.expr) -> Iterator[ast.expr]:
    """The types of a union, however it is spelt."""
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        with contextlib.suppress(SyntaxError, ValueError):
            yield from _members(ast.parse(annotation.value.strip(), mode="eval").body)
    elif isinstance(annotation, ast.BinOp):
        yield from _members(annotation.left)
        yield from _members(annotation.right)
    elif _name(annotation) == "Union":
        yield from (member for inner in _subscripts(annotation) for member in _members(inner))
    elif _name(annotation) in ("Optional", "Annotated"):
        yield from (member for inner in _subscripts(annotation)[:1] for member in _members(inner))
        if _name(annotation) == "Optional":
            yield ast.Constant(None)
    else:
        yield annotation


def _member(annotation: ast.expr) -> Parameter:
    name, inner = _name(annotation), _subscripts(annotation)
    if name == "Literal":
        choices = tuple(map(_literal, inner))
        return Parameter() if _UNKNOWN in choices else Parameter(choices=choices)
    if name.lower() in _COLLECTIONS and inner:
        held = inner[-1:] if name.lower() in ("dict", "mapping") else [one for one in inner if _literal(one) != ...]
        if len(set(map(ast.unparse, held))) == 1:
            return Parameter(element=_lenient(_annotated(held[0])))
    return Parameter(kind=name) if ast.unparse(annotation).removeprefix("pathlib.") in _WORDS else Parameter()


def _lenient(parameter: Parameter) -> Parameter:
    kind = type(parameter.choices[0]).__name__ if parameter.choices else parameter.kind
    hint = "str" if kind == "Path" else kind or parameter.hint
    return Parameter(hint=hint, optional=parameter.optional, element=parameter.element)


def _name(annotation: ast.expr) -> str:
    """`Optional`, for `typing.Optional[bool]`."""
    return ast.unparse(annotation).partition("[")[0].rpartition(".")[2]


def _subscripts(annotation: ast.expr) -> list[ast.expr]:
    if not isinstance(annotation, ast.Subscript):
        return []
    return annotation.slice.elts if isinstance(annotation.slice, ast.Tuple) else [annotation.slice]


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return _UNKNOWN
