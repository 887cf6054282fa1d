"""Learns a workload's local imports from its text, without running it or needing torch."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path


def local_modules(file: Path, search_path: Sequence[Path] = ()) -> list[Path]:
    """`file`, and every module that it imports, directly or not, from beside itself or from `search_path`."""
    found, roots = [file], [file.parent, *search_path]
    for module in found:  # The list grows as it is read.
        for path in _imported_paths(module, roots):
            for candidate in (path.with_name(f"{path.name}.py"), path / "__init__.py"):
                if candidate.is_file() and any(map(candidate.is_relative_to, roots)) and candidate not in found:
                    found.append(candidate)
    return found


def native_files(file: Path) -> list[Path]:
    """The trainer in C++ beside `file`, if there is one, and every header beside or below it that it includes."""
    found = [path for path in [file.with_suffix(".cpp")] if path.is_file()]
    for including in found:  # The list grows as it is read.
        for name in re.findall(r'^\s*#\s*include\s*"([^"\0]+)"', including.read_text(errors="replace"), re.MULTILINE):
            header = (including.parent / name).resolve()
            if header.is_file() and header.is_relative_to(file.parent) and header not in found:
                found.append(header)
    return found


def _imported_paths(module: Path, roots: list[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(module.read_bytes())
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            starts, names = roots, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(module.parents):
            starts = [module.parents[node.level - 1]] if node.level else roots
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            yield from (start.joinpath(*parts[: depth + 1]) for start in starts for depth in range(len(parts)))
