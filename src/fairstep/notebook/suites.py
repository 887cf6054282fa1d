"""Writes a suite that was given in Python as files, so that its run is like any other, and can be repeated."""

import inspect
import io
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path, PurePath
from types import FunctionType
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import SingleQuotedScalarString

from fairstep.errors import InputError
from fairstep.files import write_atomically
from fairstep.notebook.extraction import Module
from fairstep.records.ownership import check_replaceable, opens_with
from fairstep.records.privacy.credentials import credentials_in_file

_HEADER = "# Written by fairstep.run(), which writes it again at every call.\n"
_HOLDS_CREDENTIAL = (
    "holds what looks like a credential. The results will not, but do not share this file. "
    "To keep it out of both, read it from os.environ inside the function, and name it in `secrets=[...]`."
)


def write_suite(suite: Mapping[str, Any], name: str, folder: Path) -> Path:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"name: {name!r} becomes a file's name. Use letters, digits, hyphens and underscores.")
    module, code_file = Module(), folder / f"{name}_code.py"

    def plain(value: object) -> object:
        if isinstance(value, FunctionType):
            return _reference(value, module, code_file)
        if isinstance(value, Mapping):
            return {str(key): plain(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple | range):
            return list(map(plain, value))
        if isinstance(value, PurePath):
            return str(value)
        if getattr(type(value), "__module__", "") == "numpy" and callable(listed := getattr(value, "tolist", None)):
            return listed()
        if isinstance(value, str) and value.lower() in ("off", "no", "none"):  # Bare, it might not be text.
            return SingleQuotedScalarString(value)
        if value is None or type(value) in (bool, int, float, str):
            return value
        raise InputError(f"A suite cannot hold a {type(value).__name__}. Give the function that makes the workload.")

    given = suite.get("workloads")
    entries = given if isinstance(given, list | tuple) else [given]
    named = [{"name": one.__name__, "file": one} if isinstance(one, FunctionType) else one for one in entries]
    text, yaml = io.StringIO(), YAML()
    yaml.dump(plain({**suite, "workloads": named} if given else suite), text)
    files = {folder / f"{name}.yaml": text.getvalue()} | ({code_file: code} if (code := module.text()).strip() else {})
    check_replaceable(dict.fromkeys(files, opens_with(re.escape(_HEADER))), "give fairstep.run() another `name`")
    for path, content in files.items():
        write_atomically(path, _HEADER + content)
        if credentials_in_file(path):
            warnings.warn(f"{path.name} {_HOLDS_CREDENTIAL}", stacklevel=3)
    return folder / f"{name}.yaml"


def _reference(function: FunctionType, module: Module, code_file: Path) -> str:
    file = function.__globals__.get("__file__")
    if function.__module__ == "__main__" or not file:  # Importing a script would run all of it.
        return f"{code_file.name}:{module.add(function)}"
    if inspect.unwrap(function.__globals__.get(function.__name__, print)) is not inspect.unwrap(function):
        raise InputError(f"`{function.__qualname__}` must be defined with `def`, at the top level of its module.")
    return f"{os.path.relpath(file, code_file.parent)}:{function.__name__}"
