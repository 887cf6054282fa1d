"""`fairstep compare`, `time` and `tune`: they write a suite for some commands, and run it."""

import contextlib
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fairstep.commands import kept_suite, tries
from fairstep.commands.naming import arm_names, script_name
from fairstep.errors import InputError
from fairstep.planning.environments import find_definition
from fairstep.planning.planner import make_plan
from fairstep.planning.progress import say
from fairstep.planning.request import DEFAULT_OUT, DEFAULT_PROFILE, Request, make_request
from fairstep.records.privacy.credentials import credentials_in, credentials_in_file
from fairstep.report.ownership import check_report_folder
from fairstep.suite import scripts
from fairstep.suite.data import locate
from fairstep.suite.script_expansion import lack_of_step
from fairstep.workflow.launch import run_workflow

DEFAULT_BUDGET_S, DEFAULT_TUNING_S = 60, 480


@dataclass(frozen=True, kw_only=True)
class Asked:
    """The command line. What is None was not given."""

    verb: str
    commands: Sequence[str]
    names: str | None = None
    budget: float | None = None
    env: str | None = None
    out: str | None = None
    step: str | None = None
    steps: float | None = None
    items: float | None = None
    price: float | None = None
    tries: Sequence[str] = ()
    auto: bool = False
    unprotected: bool = False
    again: bool = False
    verbose: bool = False
    as_json: bool = False

    @cached_property
    def tried(self) -> dict[str, list[str]]:
        return tries.tried_values(self.tries)

    def repeating(self) -> str:
        """The command that measures all this anew."""
        words = ["fairstep", self.verb, *self.commands]
        for name in ("names", "budget", "env", "out", "step", "steps", "items", "price"):
            if (value := getattr(self, name)) is not None:
                words += [f"--{name}", value if isinstance(value, str) else f"{value:.12g}"]
        words += [word for one in self.tries for word in ("--try", one)] + ["--auto"] * self.auto
        return shlex.join([*words, *["--unprotected"] * self.unprotected, "--again"])


def measure_commands(asked: Asked) -> int:
    asked = replace(asked, commands=[_checked(command, asked) for command in asked.commands])
    _check(asked)
    given = {"out": asked.out or DEFAULT_OUT, "verbose": asked.verbose}
    request = make_request(DEFAULT_PROFILE, given, asked.again)
    check_report_folder(out := request.out_folder())
    request = request.model_copy(update={"suite": str(out / kept_suite.NAME), "typed": asked.repeating()})
    suite = _suite(asked, out)
    with _printing_to_stderr() if asked.as_json else contextlib.nullcontext():
        status = _run(asked, suite, request)
    if asked.as_json and status == 0:
        sys.stdout.write((out / "summary.json").read_text(encoding="utf-8"))
    return status


def _run(asked: Asked, suite: dict[str, Any], request: Request) -> int:
    out = request.out_folder()
    if moved := kept_suite.keep(suite, out):
        say(f"You had edited {kept_suite.NAME}, so your version is now {os.path.relpath(moved)}.")
    if any(credentials_in(shlex.split(command)) for command in asked.commands) or credentials_in(list(asked.tries)):
        say(f"A command seems to hold a credential. The report and logs hide it, but do not share {kept_suite.NAME}.")
    for warning in tries.misleading(asked.commands[0], asked.tried):
        say(warning)
    if status := run_workflow(request, dry_run=False):
        return status
    read = kept_suite.files_that_were_read(make_plan(request.model_copy(update={"again": False})))
    if files := [file for file in read if not (file.is_file() and credentials_in_file(file))]:
        suite["workloads"][0]["files"] = [kept_suite.seen_from(out, file) for file in files]
        kept_suite.keep(suite, out)
    return 0


def _checked(typed: str, asked: Asked) -> str:
    try:
        scripts.check_line(command := scripts.cleaned(typed))
        if asked.verb == "tune":
            tries.check_filled(command, asked.tried)
    except ValueError as error:
        raise InputError(f"{shlex.quote(typed)}: {error}") from None
    if command in ("python", "python3", "torchrun", "accelerate", "bash"):
        raise InputError(f'`{command}` is not a whole command. Put each in quotes, as in "python train.py".')
    try:
        scripts.filled(command, dict.fromkeys(asked.tried, "value"))
    except ValueError:
        problem = "a name in braces would be taken for a parameter. Put quotes around the word that has it."
        raise InputError(f"{shlex.quote(typed)}: {problem}") from None
    return command


def _check(asked: Asked) -> None:
    """Here, where a message can speak of the command line and not of the suite."""
    if asked.verb == "compare" and len(asked.commands) < 2:
        raise InputError("compare: give two commands or more, each in quotes. For one, use `fairstep time`.")
    if asked.verb != "compare" and len(asked.commands) > 1:
        raise InputError(
            f'{asked.verb}: give one command, in quotes, as in "python train.py". For more, use `fairstep compare`.'
        )
    if asked.step and (problem := lack_of_step(asked.step, Path.cwd())):
        raise InputError(f"--step: {problem}")
    if asked.env:
        try:
            find_definition(asked.env, Path.cwd(), "auto")
        except ValueError as error:
            raise InputError(f"--env: {error}") from None


def _suite(asked: Asked, out: Path) -> dict[str, Any]:
    name, here = script_name(asked.commands[0]), Path.cwd()
    workload = {"name": name, "script": asked.commands[0], "folder": kept_suite.seen_from(out, here)}
    env = asked.env
    if env and (file := locate(here, env)).is_file():
        env = kept_suite.seen_from(out, file)
    tune, usual_s = None, DEFAULT_BUDGET_S
    if asked.verb == "tune":
        tune, usual_s = tries.tune_of(asked.commands[0], asked.tried, asked.auto), DEFAULT_TUNING_S
    arms = [
        _given(name=own, script=command if place else None, env=env, tune=tune)
        for place, (own, command) in enumerate(zip(_names(asked), asked.commands, strict=True))
    ]
    amount = _given(steps=asked.steps and int(asked.steps), items=asked.items and int(asked.items))
    return _given(
        budget=f"{asked.budget or usual_s:.12g}s",
        workloads=[workload | _given(step=asked.step, unprotected=asked.unprotected or None)],
        arms=arms,
        projections=[{"workload": name, **amount}] if amount else None,
        hosts=None if asked.price is None else {DEFAULT_PROFILE: {"price_per_hour": asked.price}},
    )


def _names(asked: Asked) -> list[str]:
    if asked.names is None:
        return arm_names(asked.commands)
    names = [name.strip() for name in asked.names.split(",")]
    if len(names) != len(asked.commands) or len(set(names)) < len(names) or not all(names):
        raise InputError(f"--names: give {len(asked.commands)} different names with commas between, as in old,new.")
    if any("/" in name for name in names):
        raise InputError("--names: a name cannot hold a '/'.")
    return names


def _given(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


@contextlib.contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Also for the processes that are started meanwhile."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
