"""What the user asked for, from `fairstep run` or from Snakemake's own command line."""

import os
import re
import secrets
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import Field

from fairstep.errors import InputError, suggest
from fairstep.files import digest_of
from fairstep.paths import asset
from fairstep.planning.shell import shell_digest
from fairstep.records.model import Record
from fairstep.suite.loading import DEFAULT_SUITE

DEFAULT_OUT = "results"
DEFAULT_PROFILE = "laptop"
CONFIG_KEYS = ("suite", "out", "host", "env", "runtime", "trace", "ssh", "project", "verbose")
_REQUEST_VARIABLE = "FAIRSTEP_REQUEST"
# Snakemake's options with which it runs no job.
_RUN_NOTHING = re.compile(
    r"dryrun|lint|(d3)?dag|(rule|file)graph|(detailed_)?summary|list_\w+|print_compilation|containerize|export_cwl"
    r"|unlock"
)


class Request(Record):
    profile: str
    suite: str
    out: str
    host: str
    base: Path
    """The folder that `suite` and `out` are relative to."""
    again: bool
    verbose: bool = False
    env: str | None = None
    runtime: str | None = None
    trace: str | None = None
    ssh: str | None = None
    project: str | None = None
    """These five replace what the suite says."""
    typed: str | None = None
    """The command that measures all this anew, where that is not `fairstep run`."""
    purpose: Literal["run", "look", "job", "pack"] = "run"
    """A dry run or a lint only looks. `job` is a Snakemake that another has started for one job."""
    invocation: str = Field(default_factory=lambda: secrets.token_hex(4))
    """It names the folder of this invocation's markers."""
    shell: str = Field(default_factory=shell_digest)
    """Of the variables that it was made with. A job's own may be others."""

    def out_folder(self) -> Path:
        return (self.base / Path(self.out).expanduser()).resolve()

    def command(self) -> str:
        """The command that measures all this anew."""
        if self.typed:
            return self.typed
        if self.purpose == "pack":
            return f"fairstep pack --suite {shlex.quote(self.suite)} --out pack && python3 pack/measure.py --again"
        words = ["fairstep", "run", "--profile", self.profile, "--suite", self.suite]
        if self.out != DEFAULT_OUT:
            words += ["--out", self.out]
        if self.host != Path(self.profile).name:
            words += ["--host", self.host]
        # Where a run is sent, an address or a project would be of no use, and may be private.
        shown = {"--env": self.env, "--runtime": self.runtime, "--ssh": self.ssh and "ADDRESS"}
        for flag, value in (shown | {"--project": self.project and "PROJECT"}).items():
            words += [flag, value] if value else []
        return shlex.join([*words, "--again"])


def make_request(profile: str, given: Mapping[str, object], again: bool) -> Request:
    for key in given:
        if key not in CONFIG_KEYS:
            raise InputError(f"--config: unknown key '{key}'. {suggest(key, CONFIG_KEYS)}")
    # Another machine's run must not pass for that of a built-in profile's host.
    is_built_in = asset("workflow", "profiles", Path(profile).name).is_dir()
    host = _named_after(str(given["ssh"])) if given.get("ssh") and is_built_in else Path(profile).name
    settings: dict[str, Any] = {"suite": DEFAULT_SUITE, "out": DEFAULT_OUT, "host": host}
    settings |= {key: str(value) for key, value in given.items() if value is not None}
    check_host_name(settings["host"])
    if str(settings.get("verbose", False)).lower() not in ("true", "false", "yes", "no", "1", "0"):
        raise InputError(f"--config: verbose must be true or false, not '{settings['verbose']}'.")
    return Request(profile=profile, base=Path.cwd(), again=again, **settings)


def check_host_name(name: str) -> None:
    if not re.fullmatch(r"[^./\\{}\x00-\x1f][^/\\{}\x00-\x1f]{0,79}", name):
        raise InputError(
            f"{name!r} cannot name a host. It becomes a folder: use up to 80 characters, "
            "with no slash, brace or leading dot."
        )


def _named_after(address: str) -> str:
    """The name goes into a run that others read, so it tells machines apart and gives no way to reach one."""
    place = re.split(r"[@/ ]", address.strip())[-1]
    if re.fullmatch(r"[A-Za-z][\w-]*", place):
        return place
    label = re.match(r"[A-Za-z][\w-]*", place)
    return f"{label[0] if label else 'ssh'}-{digest_of(place)[:3]}"


def request_from_snakemake(config: Mapping[str, object], argv: Sequence[str]) -> Request:
    """Read Snakemake's command line, with its own parser.

    A profile cannot carry its own name, since `--config` replaces a profile's whole config. Nor does Snakemake
    tell a Snakefile which rules are forced.
    """
    # Imported here alone, so that planning and measuring work without Snakemake.
    from snakemake.cli import get_argument_parser

    options, _ = get_argument_parser().parse_known_args(argv[1:])
    # A child in which Snakemake runs a job is told neither the profile nor what is forced.
    if options.target_jobs and _REQUEST_VARIABLE in os.environ:
        return Request.model_validate_json(os.environ[_REQUEST_VARIABLE]).model_copy(update={"purpose": "job"})
    if "request" in config:
        request = Request.model_validate(config["request"])
    else:
        profile = Path(options.profile[-1] if options.profile else DEFAULT_PROFILE)
        again = options.forceall or bool({"case", "probe"} & set(options.forcerun or ()))
        request = make_request(str(profile.parent if profile.is_file() else profile), config, again)
    only_reports = options.report and not options.report_after_run
    if only_reports or any(value and _RUN_NOTHING.fullmatch(name) for name, value in vars(options).items()):
        request = request.model_copy(update={"purpose": "look"})
    os.environ[_REQUEST_VARIABLE] = request.model_dump_json()
    return request


def find_profile(name: str, base: Path) -> Path:
    built_in = {path.name: path for path in sorted(asset("workflow", "profiles").iterdir())}
    # As for Snakemake, a folder at hand comes first, and then those of the user's configuration.
    for folder in (base / Path(name).expanduser(), platformdirs.user_config_path("snakemake") / name):
        if any(folder.glob("config*.yaml")):
            return folder.resolve()
    if name in built_in:
        return built_in[name]
    raise InputError(f"--profile: unknown profile '{name}'. {suggest(name, built_in)}")
