"""What the user asked for, from `fairstep run` or from Snakemake's own command line."""

import argparse
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from fairstep.errors import InputError, suggest
from fairstep.paths import asset
from fairstep.records.model import Record
from fairstep.suite.loading import DEFAULT_SUITE

DEFAULT_OUT = "results"
DEFAULT_PROFILE = "laptop"
_CONFIG_KEYS = ("suite", "out", "host")
_PROFILE_VARIABLE = "FAIRSTEP_PROFILE"


class Request(Record):
    profile: str
    suite: str
    out: str
    host: str
    base: Path
    """The folder that `suite` and `out` are relative to."""
    again: bool

    def out_folder(self) -> Path:
        return (self.base / Path(self.out).expanduser()).resolve()

    def command(self) -> str:
        """The command that measures all this anew."""
        words = ["fairstep", "run", "--profile", self.profile, "--suite", self.suite]
        if self.out != DEFAULT_OUT:
            words += ["--out", self.out]
        if self.host != Path(self.profile).name:
            words += ["--host", self.host]
        return shlex.join([*words, "--again"])


def make_request(profile: str, given: Mapping[str, object], again: bool) -> Request:
    for key in given:
        if key not in _CONFIG_KEYS:
            raise InputError(f"--config: unknown key '{key}'. {suggest(key, _CONFIG_KEYS)}")
    settings = {"suite": DEFAULT_SUITE, "out": DEFAULT_OUT, "host": Path(profile).name}
    settings |= {key: str(value) for key, value in given.items() if value is not None}
    if not re.fullmatch(r"[^./\\{}\x00-\x1f][^/\\{}\x00-\x1f]{0,79}", settings["host"]):
        raise InputError(
            f"{settings['host']!r} cannot name a host. It becomes a folder: use up to 80 characters, "
            "with no slash, brace or leading dot."
        )
    return Request(profile=profile, base=Path.cwd(), again=again, **settings)


def request_from_snakemake(config: Mapping[str, object], argv: Sequence[str], again: bool) -> Request:
    """A profile cannot carry its own name: `--config` on the command line replaces a profile's whole config."""
    if "request" in config:
        return Request.model_validate(config["request"])
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--profile", nargs="+")
    profiles = parser.parse_known_args(argv[1:])[0].profile
    inherited = os.environ.get(_PROFILE_VARIABLE) or os.environ.get("SNAKEMAKE_PROFILE") or DEFAULT_PROFILE
    profile = Path(profiles[-1] if profiles else inherited)
    if profile.is_file():
        profile = profile.parent
    # Snakemake may read the Snakefile again in a child, to which it does not name the profile.
    os.environ[_PROFILE_VARIABLE] = str(profile)
    return make_request(str(profile), config, again)


def find_profile(name: str) -> Path:
    built_in = {path.name: path for path in sorted(asset("workflow", "profiles").iterdir())}
    if name in built_in:
        return built_in[name]
    if any(Path(name).glob("*.yaml")):
        return Path(name).resolve()
    raise InputError(f"--profile: unknown profile '{name}'. {suggest(name, built_in)}")
