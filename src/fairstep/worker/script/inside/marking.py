"""`step: FILE:FUNCTION`. The file is compiled with one more statement at the top of that function."""

import ast
import os
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

listeners: list[Callable[[], None]] = []
_STATEMENT = f"__import__('sys').modules[{__name__!r}].called()"


def called() -> None:
    for listener in listeners:
        listener()


def mark_calls(file: str, function: str) -> None:
    """Whether the file is imported, or run as the main script. `function` may be `Class.method`."""
    get_code, name = SourceFileLoader.get_code, Path(file).name

    def is_the_file(path: str) -> bool:
        return path.endswith(name) and os.path.realpath(path) == os.path.realpath(file)

    def get_marked_code(loader: SourceFileLoader, module: str) -> CodeType | None:
        return marked(loader.path, function) if is_the_file(loader.path) else get_code(loader, module)

    def run_marked(event: str, arguments: tuple[Any, ...]) -> None:
        # Python offers no way to replace the code of its main script, but for running that from here.
        if event == "cpython.run_file" and is_the_file(arguments[0]):
            main = vars(sys.modules["__main__"])
            main["__file__"] = arguments[0]
            exec(marked(arguments[0], function), main)
            raise SystemExit

    setattr(SourceFileLoader, "get_code", get_marked_code)  # noqa: B010
    sys.addaudithook(run_marked)


def marked(path: str, function: str) -> CodeType:
    tree: ast.AST = ast.parse(Path(path).read_bytes(), path)
    found = [tree]
    for name in function.split("."):
        inner = (node for outer in found for node in ast.walk(outer) if node is not outer)
        found = [node for node in inner if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name]
    for node in (node for node in found if isinstance(node, ast.FunctionDef)):
        (statement,) = ast.parse(_STATEMENT).body
        for part in ast.walk(statement):
            ast.copy_location(part, node)
        node.body.insert(1 if ast.get_docstring(node) else 0, statement)
    assert isinstance(tree, ast.Module)
    return compile(tree, path, "exec", dont_inherit=True)
