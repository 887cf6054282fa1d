"""The `fairstep` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from fairstep import __version__
from fairstep.errors import InputError, exit_status, tolerate_any_locale
from fairstep.suite import values
from fairstep.suite.searches.allocators import ALLOCATORS

_CHORES = ("evaluation", "checkpoint")


def _run(arguments: argparse.Namespace) -> int:
    from fairstep.interrupts import stop_once
    from fairstep.startup import lasting_imports

    with lasting_imports():
        from fairstep.planning.request import CONFIG_KEYS, make_request
        from fairstep.workflow.launch import run_workflow

    stop_once()
    given = {key: getattr(arguments, key) for key in CONFIG_KEYS}
    return run_workflow(make_request(arguments.profile, given, arguments.again), arguments.dry_run)


def _scripts(arguments: argparse.Namespace) -> int:
    from fairstep.interrupts import stop_once
    from fairstep.startup import lasting_imports

    with lasting_imports():
        from fairstep.commands.scripts import Asked, measure_commands

    stop_once()
    return measure_commands(Asked(**{key: value for key, value in vars(arguments).items() if key != "action"}))


def _pack(arguments: argparse.Namespace) -> None:
    from fairstep.interrupts import stop_once
    from fairstep.packs.making import make_pack

    stop_once()
    make_pack(arguments.suite, arguments.out)


def _init(arguments: argparse.Namespace) -> None:
    from fairstep.commands.starter import write_starter

    write_starter(arguments.folder)


def _schema(_: argparse.Namespace) -> None:
    from fairstep.commands.starter import SUITE_SCHEMA

    sys.stdout.write(SUITE_SCHEMA.read_text(encoding="utf-8"))


def _report(arguments: argparse.Namespace) -> None:
    from fairstep.planning.describing import mark_report_stale
    from fairstep.workflow.printing import publish_pdf
    from fairstep.workflow.publish import publish

    publish(arguments.folders, arguments.out, verbose=arguments.verbose)
    mark_report_stale(arguments.out)  # This report may be of other runs than those that lie there.
    publish_pdf(arguments.out)


def _import(arguments: argparse.Namespace) -> None:
    from fairstep.imports.flags import Flags
    from fairstep.imports.importing import import_files
    from fairstep.report.ownership import check_report_folder

    check_report_folder(arguments.out, arguments.files)
    given = {name: getattr(arguments, name) for name in ("pattern", "time", "unit", "step", "cumulative", "interval")}
    import_files(arguments.files, arguments.out, flags=Flags(arm=tuple(arguments.arm), **given), say=print)
    _report(argparse.Namespace(folders=[arguments.out], out=arguments.out, verbose=arguments.verbose))


def _explain(name: str) -> int:
    from fairstep.audit.reference import explained
    from fairstep.audit.registry import find_rule

    try:
        print(explained(find_rule(name)))
    except ValueError as error:
        raise InputError(f"--explain: {error}") from None
    return 0


def _audit(arguments: argparse.Namespace) -> int:
    if arguments.explain is not None:
        return _explain(arguments.explain)
    if not arguments.folders:
        raise InputError("audit: name a run or a folder of runs, such as 'results', or give --explain RULE.")

    from fairstep.audit.gate import gate_of
    from fairstep.audit.results import audit_runs
    from fairstep.records.reading import read_runs
    from fairstep.report.outputs.summary_json import summary_json
    from fairstep.report.outputs.terminal import print_audit

    results = audit_runs(*read_runs(arguments.folders))
    gate = gate_of(results, arguments.fail_on)
    if arguments.json:
        sys.stdout.write(summary_json(results, gate))
    else:
        print_audit(results, gate, arguments.verbose, is_asked=bool(arguments.fail_on))
    return int(gate.blocks)


def _project(arguments: argparse.Namespace) -> None:
    from fairstep.commands.project import print_projected

    chores = {name: (getattr(arguments, f"{name}s"), getattr(arguments, f"{name}_time")) for name in _CHORES}
    print_projected(arguments.folders, arguments.workload, arguments.items, arguments.price, chores, arguments.json)


def _doctor(arguments: argparse.Namespace) -> int:
    from fairstep.doctor.command import examine

    return examine(arguments.sysroot, arguments.json)


def _lock(arguments: argparse.Namespace) -> None:
    from fairstep.commands.lock import lock

    lock(arguments.environment, arguments.python)


def _cache(arguments: argparse.Namespace) -> None:
    from fairstep.commands import cache

    if arguments.verb == "clear" or arguments.clear:
        cache.clear(arguments.kinds)
    else:
        cache.show()


def _allocator(arguments: argparse.Namespace) -> None:
    from fairstep.environments.install import allocators_prefix

    print(allocators_prefix() / "lib" / str(ALLOCATORS[arguments.name].library))


def _typed(parse: Callable[[object], float]) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fairstep", description="Repeatable, audited comparisons of training speed.")
    parser.add_argument("--version", action="version", version=f"fairstep {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: object, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        added.set_defaults(action=action)
        return added

    count, seconds = _typed(values.count), _typed(values.seconds)
    compare = command("compare", _scripts, "say which of some training commands is faster, and write the report")
    compare.add_argument(
        "commands", nargs="+", metavar="CMD", help='such as "python train.py"; the first is the baseline'
    )
    compare.add_argument("--names", metavar="A,B", help="what to call them (default: by what differs)")
    time = command("time", _scripts, "time the steps of a training command, and say how long it would take")
    time.add_argument("commands", nargs="+", metavar="CMD", help='such as "python train.py"')
    tune = command("tune", _scripts, "find the fastest settings for a training command, and prove the gain")
    tune.add_argument("commands", nargs="+", metavar="CMD", help='such as "python train.py --batch {batch}"')
    tune.add_argument(
        "--try",
        action="append",
        default=[],
        dest="tries",
        metavar="NAME=V1,V2",
        help="values for {NAME} in CMD, or else for that environment variable; may be repeated",
    )
    tune.add_argument("--auto", action="store_true", help="beside --try, also try Fairstep's own settings")
    for lasting, what in ((time, "project the time of"), (tune, "the real training has")):
        amount = lasting.add_mutually_exclusive_group()
        amount.add_argument("--steps", type=count, metavar="N", help=f"{what} this many steps, such as 50k")
        amount.add_argument("--items", type=count, metavar="N", help="or this many rows")
    time.add_argument("--price", type=_typed(values.price), metavar="PER_HOUR", help="and their cost")
    for verb, script in (("compare", compare), ("time", time), ("tune", tune)):
        script.set_defaults(verb=verb)
        usual = "8m" if script is tune else "60s"
        script.add_argument("--budget", type=seconds, metavar="T", help=f"how long to measure (default: {usual})")
        script.add_argument("--env", metavar="ENV", help="run in this pinned environment, and not in your own Python")
        script.add_argument("--out", metavar="DIR", help="where the suite and the report go (default: results)")
        script.add_argument("--step", metavar="FILE:FUNCTION", help="its calls mark the steps, if no optimizer does")
        script.add_argument("--unprotected", action="store_true", help="run even if its writes cannot be contained")
        script.add_argument("--again", action="store_true", help="measure further, though nothing has changed")
        script.add_argument("--json", action="store_true", dest="as_json", help="print the summary as JSON alone")

    init = command("init", _init, "write a suite and a workload to start from")
    init.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: this folder")

    run = command("run", _run, "measure a suite on one host, and write the report")
    run.add_argument("--profile", default="laptop", metavar="P", help="laptop (default), gcp-a100, slurm or a folder")
    run.add_argument("--suite", metavar="NAME_OR_FILE", help="a built-in suite (default: quick), or a YAML file")
    run.add_argument("--out", metavar="DIR", help="where runs and the report go (default: results)")
    run.add_argument("--host", metavar="NAME", help="the machine's name in folders and suites (default: the profile's)")
    run.add_argument("--env", metavar="ENV", help="run every arm in this environment; `host` is this very Python")
    run.add_argument("--runtime", metavar="R", help="auto, apptainer, docker, podman or native (default: the suite's)")
    run.add_argument("--ssh", metavar="ADDRESS", help="measure on that machine, such as me@lab")
    run.add_argument("--project", metavar="ID", help="the Google Cloud project in which a machine may be rented")
    run.add_argument("--trace", action="store_const", const="true", help="also keep a profiler trace of each arm")
    run.add_argument("--again", action="store_true", help="measure every case anew; earlier logs are kept")
    run.add_argument("--dry-run", action="store_true", help="check the suite and list what would be measured")

    pack = command("pack", _pack, "write a folder that measures a suite on a host with no network")
    pack.add_argument("--suite", metavar="NAME_OR_FILE", help="a built-in suite (default: quick), or a YAML file")
    pack.add_argument("--out", type=Path, required=True, metavar="DIR", help="there: python3 DIR/measure.py --out RUNS")

    report = command("report", _report, "gather runs into a report and a summary, measuring nothing")
    audit = command("audit", _audit, "check runs from their raw logs, and exit 1 if a finding fails")
    project = command("project", _project, "say how long a number of items would take, and what it would cost")
    for reader in (report, audit, project):
        meaning = "a run, a folder of runs, or a pack's runs.zip"
        reader.add_argument("folders", nargs="*" if reader is audit else "+", type=Path, metavar="DIR", help=meaning)
    report.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the report goes")
    audit.add_argument("--json", action="store_true", help="print the summary as JSON, and nothing else")
    audit.add_argument("--explain", metavar="RULE", help="say what this rule checks and why, and read no run")
    audit.add_argument(
        "--fail-on",
        choices=["slower", "changed", "inconclusive"],
        action="append",
        default=[],
        help="also exit 1 if a comparison is so, or if nothing was compared; may be repeated",
    )

    project.add_argument("--items", type=count, metavar="N", help="such as 3e9 or 3B (default: one epoch)")
    project.add_argument("--price", type=_typed(values.price), metavar="PER_HOUR", help="default: the suite's")
    project.add_argument("--workload", metavar="NAME", help="only this workload")
    for name in _CHORES:
        project.add_argument(f"--{name}s", type=count, metavar="N", help=f"add this many {name}s")
        project.add_argument(f"--{name}-time", type=seconds, metavar="T", help="for each (default: as measured)")
    project.add_argument("--json", action="store_true", help="print the projections as JSON, and nothing else")

    importing = command("import", _import, "read other tools' timings as a run, and write the report")
    importing.add_argument("files", nargs="+", type=Path, metavar="FILE", help="its format is told from its content")
    importing.add_argument(
        "--out", type=Path, default="results", metavar="DIR", help="where the run and the report go (default: results)"
    )
    importing.add_argument("--time", metavar="COLUMN", help="the column of a table that holds the times")
    importing.add_argument("--unit", choices=["s", "ms", "us", "ns", "min", "h"], help="of times that do not say")
    importing.add_argument("--step", metavar="COLUMN", help="the column that numbers the steps, or '' for none")
    importing.add_argument(
        "--arm", action="append", default=[], metavar="COLUMN", help="a column that names arms, or '' for none"
    )
    span = importing.add_mutually_exclusive_group()
    span.add_argument("--cumulative", action=argparse.BooleanOptionalAction, help="the times are a running total")
    span.add_argument("--interval", action="store_true", help="each time is that of all steps since the row before")
    importing.add_argument("--pattern", metavar="REGEX", help="read the lines that match; named groups are columns")

    for answering in (compare, time, tune, run, report, audit, importing):
        meaning = "also print every comparison, and every finding with its rule's id"
        answering.add_argument("-v", "--verbose", action="store_true", help=meaning)

    doctor = command("doctor", _doctor, "check whether this host is fit to measure on, and exit 1 if it is not")
    doctor.add_argument("--json", action="store_true", help="print the facts and findings as JSON, and nothing else")
    doctor.add_argument("--sysroot", type=Path, metavar="DIR", help="read a copy of another machine's /proc and /sys")

    lock = command("lock", _lock, "pin an environment's packages in a lock file beside it")
    lock.add_argument("environment", type=Path, metavar="ENV.yaml")
    lock.add_argument(
        "--from", dest="python", metavar="PYTHON", help="first write the file, from this Python's packages"
    )
    cache = command("cache", _cache, "show or clear the cache of packages, environments and images")
    cache.add_argument("verb", nargs="?", choices=["show", "clear"], default="show")
    cache.add_argument("kinds", nargs="*", metavar="KIND", help="clear only these, such as images")
    cache.add_argument("--clear", action="store_true", help="the same as `clear`")
    allocator = command("allocator", _allocator, "print the path of a memory allocator, to put in LD_PRELOAD")
    allocator.add_argument("name", choices=[name for name, one in ALLOCATORS.items() if one.library])
    command("schema", _schema, "print the JSON Schema of a suite")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    tolerate_any_locale()
    arguments, spare = (parser := _parser()).parse_known_args(argv)
    if spare:
        hint = ' Put each command in quotes, as in "python train.py --batch 8".' * (arguments.action is _scripts)
        hint += " Give each name its own --try, with no spaces: --try batch=32,64." * bool(vars(arguments).get("tries"))
        parser.error(f"unrecognized arguments: {' '.join(spare)}{f'.{hint}' if hint else ''}")
    return exit_status(lambda: arguments.action(arguments) or 0)
