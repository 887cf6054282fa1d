"""Recognises a file by its content, and reads it with that format."""

from dataclasses import replace
from types import ModuleType

from pydantic import ValidationError

from fairstep.imports import formats, hints, patterns
from fairstep.imports.flags import Unclear
from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.tabular import objects
from fairstep.registries import import_all


def read_log(log: Log) -> list[Found]:
    """Raises ValueError, which is `Unclear` if a flag could help."""
    readers = [patterns] if log.flags.pattern is not None else _formats()
    for reader in readers:
        if (found := _read_as(reader, log)) is not None:
            if not (found := [one for one in found if one.processes]):
                raise ValueError("it holds no timings.")
            return [replace(one, origin=one.origin.model_copy(update={"format": reader.NAME})) for one in found]
    if not log.text.strip():
        raise ValueError("no timings were found in it, since it is empty.")
    if log.is_json and not log.is_console and (fault := objects.fault(log.text)):
        raise ValueError(f"it is cut short, or is not JSON: {fault}.")
    if choices := hints.propose(log.text):
        raise Unclear(
            "its lines are in no format that Fairstep knows, so --pattern has to say which number is the time.",
            *choices,
        )
    raise ValueError(
        "no timings were found in it, or it is cut short. A table needs a heading such as `step_ms`, and other lines "
        f"need --pattern. These formats are read: {', '.join(reader.NAME for reader in readers)}."
    )


def _formats() -> list[ModuleType]:
    return sorted(import_all(formats.__name__), key=lambda module: getattr(module, "ORDER", 0))


def _read_as(reader: ModuleType, log: Log) -> list[Found] | None:
    try:
        found: list[Found] | None = reader.read(log)
    except ValidationError as error:
        first = error.errors()[0]
        field = "".join(map(str, first["loc"][:1]))
        raise ValueError(f"has a bad value for `{field}`: {first['input']!r:.60}.") from None
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"looks like {reader.NAME}, but a part is missing or wrong: {error!r:.200}") from None
    return found
