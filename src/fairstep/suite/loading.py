"""Finds a suite, reads it, and words every fault in it with its place."""

from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fairstep.errors import InputError, suggest
from fairstep.paths import asset
from fairstep.suite.hiding import SuiteFile
from fairstep.suite.schema import SECTIONS, ArmEntry, GridEntry, HostEntry, Section, Suite, TuneEntry
from fairstep.suite.searches.grids import with_grids_expanded
from fairstep.yamlfile import Place, YamlFile

DEFAULT_SUITE = "quick"
_AS_IT_IS = "script"
_EXAMPLES = {
    "target": "Write it like {metric: val_loss, below: 1.9, max_steps: 5000}.",
    "grid": "Write it like {threads: [1, 2], params: {batch: [32, 64]}}.",
    "tune": "Write `auto`, or lists such as {threads: [1, 2], params: {batch: [32, 64]}}.",
}
_Section = TypeVar("_Section", bound=Section)


def built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(asset("workflow", "suites").glob("*.yaml"))}


def find_suite(name_or_file: str, base: Path) -> Path:
    built_in = built_in_suites()
    if name_or_file in built_in:
        return built_in[name_or_file]
    path = base / Path(name_or_file).expanduser()
    if path.is_file():
        return path.resolve()
    nearby = [str(Path(name_or_file).parent / file.name) for file in sorted(path.parent.glob("*.y*ml"))[:20]]
    raise InputError(
        f"'{name_or_file}' is neither a built-in suite nor a file. {suggest(name_or_file, [*built_in, *nearby])}"
    )


def load_suite(path: Path) -> tuple[Suite, SuiteFile]:
    file = SuiteFile.read(path, _is_text)
    if not isinstance(file.data, dict):
        raise file.error([], "a suite is a set of keys, with at least `workloads: [{name: microgpt}]`.")
    suite, file = with_grids_expanded(_validated(file, Suite), file)
    _check_names(suite, file)
    return file.with_public_names(_with_an_arm_for_scripts(suite)), file


def _with_an_arm_for_scripts(suite: Suite) -> Suite:
    """In a suite that lists no arms, a script runs as it is, and not on each of the built-in ones."""
    if "arms" in suite.model_fields_set or not any(entry.script and not entry.arms for entry in suite.workloads):
        return suite
    built_in = [arm.name for arm in suite.arms]
    workloads = [
        entry.model_copy(update={"arms": entry.arms or ([_AS_IT_IS] if entry.script else built_in)})
        for entry in suite.workloads
    ]
    return suite.model_copy(update={"workloads": workloads, "arms": [*suite.arms, ArmEntry(name=_AS_IT_IS)]})


def load_host(path: Path) -> HostEntry:
    """A profile's host.yaml, which has the keys of one entry under a suite's `hosts`."""
    return _validated(SuiteFile.read(path, _is_text), HostEntry)


def _is_text(place: Place) -> bool:
    """Only the workload's function can say what a parameter is."""
    keys = [key for key in place if isinstance(key, str) and key != "<<"]
    is_an_axis = keys[:3] in (["arms", "grid", "params"], ["arms", "tune", "params"])
    is_parameter = is_an_axis or keys[:2] in (["workloads", "params"], ["arms", "params"])
    return not is_parameter and keys[-1:] != ["price_per_hour"]


def _validated(file: YamlFile, whole: type[_Section]) -> _Section:
    try:
        return whole.model_validate(file.data or {})
    except ValidationError as invalid:
        errors = invalid.errors()
    # A misspelt key is also a missing one. Say only the first.
    misspelt_in = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    messages = [
        file.describe([key for key in error["loc"] if key != "[key]"], _problem(error, whole))
        for error in errors
        if not (error["type"] == "missing" and error["loc"][:-1] in misspelt_in)
    ]
    raise InputError("\n".join(messages))


def _problem(error: ErrorDetails, whole: type[Section]) -> str:
    place = error["loc"]
    match error["type"]:
        case "extra_forbidden":
            section = SECTIONS[str(place[-2] if len(place) > 3 else place[0])] if len(place) > 1 else whole
            is_singular = f"{place[-1]}s" in section.model_fields
            home = None if is_singular or len(place) > 3 else _home_of(str(place[-1]), whole)
            if section is TuneEntry and place[-1] in GridEntry.model_fields:
                home = f"A search cannot change that. Give each `{place[-1]}` an arm of its own, with its own `tune`."
            hint = home or suggest(place[-1], section.model_fields)
            if hint.startswith("Choices") and "params" in section.model_fields:
                hint += " If it is an argument of the workload's function, put it under `params`."
            return f"unknown key '{place[-1]}'. {hint}"
        case "missing":
            return "this key is required."
        case "too_short":
            return "needs at least one entry."
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            hint = _EXAMPLES.get(str(place[-1]) if place else "", "Is there a space after each colon?")
            return f"needs `key: value` pairs, not {error['input']!r}. {hint}"
        case "invalid-json-value":
            return f"{error['input']} must be a number, text, true or false. Put it in quotes."
    return f"{error['msg'].replace('Input should', 'should')}, not {error['input']!r}."


def _home_of(key: str, whole: type[Section]) -> str | None:
    """Where a key belongs, if it is a real one in the wrong place."""
    homes = [
        f"in an entry under `{name}`" for name in ("workloads", "arms", "hosts") if key in SECTIONS[name].model_fields
    ]
    if key in SECTIONS["target"].model_fields:
        homes.append("under a workload's `target`")
    if key in Suite.model_fields:
        homes.append("at the top of the suite, unindented")
    return f"It belongs {', or '.join(homes)}." if homes and whole is Suite else None


def _check_names(suite: Suite, file: SuiteFile) -> None:
    entries: dict[str, int] = {}
    for index, arm in enumerate(suite.arms):
        entry = file.arms[index].entry if file.arms else index
        for name in (name for name in arm.names if name in entries and (name == arm.name or entries[name] != entry)):
            raise file.error(["arms", index, "name"], f"two arms are named '{name}'. Rename one.")
        entries |= dict.fromkeys(arm.names, entry)
    arms = list(entries)
    added = tuple(f"{arm.name} {words}" for arm in suite.arms if arm.tune for words in ("before tuning", "without "))
    for index in (index for index, arm in enumerate(suite.arms) if arm.name.startswith(added)):
        raise file.error(
            ["arms", index, "name"], "Fairstep gives such names to the arms that a `tune` adds. Rename it."
        )
    for index, workload in enumerate(suite.workloads):
        for position, name in enumerate(workload.arms or []):
            if name not in arms:
                raise file.error(["workloads", index, "arms", position], f"no arm '{name}'. {suggest(name, arms)}")
    for index, pairing in enumerate(suite.compare):
        if pairing.baseline == pairing.candidate:
            raise file.error(
                ["compare", index], "compares an arm with itself. To do that, list the arm twice under different names."
            )
    workloads = [workload.name for workload in suite.workloads]
    for index, projection in enumerate(suite.projections):
        if (name := projection.workload) not in workloads:
            raise file.error(["projections", index, "workload"], f"no workload '{name}'. {suggest(name, workloads)}")
