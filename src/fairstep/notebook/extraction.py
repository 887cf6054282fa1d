"""Turns functions that live in a notebook into a module. A trial runs in another Python, so nothing can be pickled."""

import ast
import contextlib
import inspect
import linecache
import symtable
import sys
import textwrap
from collections.abc import Iterator
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

from fairstep.errors import InputError

_Definition = ast.FunctionDef | ast.ClassDef


class Module:
    """It holds each function that is added, and all that those use of the notebook's globals."""

    def __init__(self) -> None:
        self._imports: set[str] = set()
        self._statements: list[str] = []
        self._bound: dict[str, object] = {}

    def add(self, function: FunctionType) -> str:
        """Returns its name in the module."""
        self._bind(function.__name__, function, function.__globals__, "the suite")
        return function.__name__

    def text(self) -> str:
        return "\n\n\n".join(filter(None, ["\n".join(sorted(self._imports)), *self._statements])) + "\n"

    def _bind(self, name: str, value: object, namespace: dict[str, Any], user: str) -> None:
        if name in self._bound:
            if self._bound[name] is not value:
                raise InputError(f"Two different things are both called `{name}`. Rename one.")
            return
        self._bound[name] = value
        if isinstance(value, ModuleType):
            self._imports.add(f"import {_aliased(value.__name__, name)}")
        elif isinstance(value, FunctionType | type) and value.__module__ == namespace.get("__name__"):
            self._define(name, value, namespace)
        elif isinstance(value, PurePath):
            self._imports.add("import pathlib")
            self._statements.append(f"{name} = pathlib.Path({str(value)!r})")
        elif _is_literal(value):
            self._statements.append(f"{name} = {value!r}")
        elif home := _public_home(value):
            self._imports.add(f"from {home[0]} import {_aliased(home[1], name)}")
        else:
            raise InputError(
                f"{user} uses `{name}`, a {type(value).__name__} that exists only in this Python. Make it inside the "
                "function, or save it to a file, load it there, and list the file under `files`."
            )

    def _define(self, name: str, value: FunctionType | type, namespace: dict[str, Any]) -> None:
        if not value.__qualname__.isidentifier():
            raise InputError(f"`{name}` is a lambda, or lies inside a function. Define it with `def`, in a cell.")
        text = _text_of(value, namespace)
        for used in dict.fromkeys(_globals_of(symtable.symtable(text, name, "exec"))):
            if used in namespace and used != value.__name__ and not used.startswith("__"):
                self._bind(used, namespace[used], namespace, f"`{name}`")
        self._imports.update(f"import {module}" for module in _submodules(text, namespace))
        self._statements += [text, *(_later_settings(value, text) if isinstance(value, type) else ())]
        if name != value.__name__:
            self._statements.append(f"{name} = {value.__name__}")


def _aliased(imported: str, name: str) -> str:
    return name if imported == name else f"{imported} as {name}"


def _later_settings(kind: type, text: str) -> Iterator[str]:
    """A later cell may have said `Config.width = 512`."""
    (definition,) = ast.parse(text).body
    assert isinstance(definition, ast.ClassDef)
    methods = {node.name for node in definition.body if isinstance(node, _Definition)}
    own = symtable.symtable(text, kind.__name__, "exec").get_children()[-1].get_identifiers()
    for name, value in ((name, value) for name, value in vars(kind).items() if not name.startswith("_")):
        is_replaced = name in methods and isinstance(value, FunctionType) and "." not in value.__qualname__
        if _is_literal(value):
            yield f"{kind.__name__}.{name} = {value!r}"
        elif name not in own or is_replaced:
            raise InputError(
                f"`{kind.__name__}.{name}` was set outside its class, and cannot be sent. Put it in the class."
            )


def _is_literal(value: object) -> bool:
    if type(value) in (list, tuple, set, dict):
        parts: Any = value
        return all(map(_is_literal, [*parts.items()] if isinstance(value, dict) else parts))
    if type(value) is float:
        return repr(value) not in ("inf", "-inf", "nan")
    return type(value) in (type(None), bool, int, str, bytes)


def _public_home(value: object) -> tuple[str, str] | None:
    """The shortest module that has it, since a library's private ones differ between its versions."""
    name, parts = getattr(value, "__name__", None), str(getattr(value, "__module__", "")).split(".")
    homes = (".".join(parts[:depth]) for depth in range(1, len(parts) + 1) if parts[0] != "__main__")
    return next(((home, name) for home in homes if name and getattr(sys.modules.get(home), name, None) is value), None)


def _text_of(value: FunctionType | type, namespace: dict[str, Any]) -> str:
    """A class does not know its cell. Its methods do, and one with none is taken from the last cell to define it."""
    members = [value] if isinstance(value, FunctionType) else vars(value).values()
    codes = [inspect.unwrap(member).__code__ for member in members if isinstance(member, FunctionType)]
    places: list[tuple[str, int | None]] = [(code.co_filename, code.co_firstlineno) for code in codes]
    if isinstance(value, type):
        cells = [name for name in linecache.cache if not name.endswith(".py") or "ipykernel" in name]
        places += [(name, None) for name in (namespace.get("__file__", ""), *reversed(cells))]
    for file, line in places:
        lines = linecache.getlines(file)
        with contextlib.suppress(SyntaxError):
            for node in reversed([n for n in ast.walk(ast.parse("".join(lines))) if isinstance(n, _Definition)]):
                first, last = min(one.lineno for one in (node, *node.decorator_list)), node.end_lineno or node.lineno
                if node.name == value.__name__ and (line is None or first <= line <= last):
                    return textwrap.dedent("".join(lines[first - 1 : last])).rstrip()
    raise InputError(f"This Python has not kept the source of `{value.__name__}`. Define it in a file or a notebook.")


def _globals_of(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for child in table.get_children():
        yield from _globals_of(child)


def _submodules(text: str, namespace: dict[str, Any]) -> Iterator[str]:
    """`import PIL.Image` binds only `PIL`, and importing that alone would not do."""
    for node in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute)):
        first, _, rest = ast.unparse(node).partition(".")
        if isinstance(module := namespace.get(first), ModuleType) and f"{module.__name__}.{rest}" in sys.modules:
            yield f"{module.__name__}.{rest}"
