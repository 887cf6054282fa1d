"""Where a suite is measured: here, over SSH, on a rented machine, through Slurm, or wherever a pack is taken."""

import re
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from fairstep.environments.locking.locks import this_platform
from fairstep.errors import InputError
from fairstep.hosts import slurm
from fairstep.hosts.gpus import nvidia_gpus
from fairstep.planning.request import Request, find_profile
from fairstep.records.model import Record
from fairstep.suite.data import locate
from fairstep.suite.loading import load_host
from fairstep.suite.schema import HostEntry, Suite
from fairstep.yamlfile import YamlFile

_NAMING_KEYS = {
    "ssh": {"ssh", "platform"},
    "gcp": {"machine", "platform", "image_family"},
    "slurm": {"partition", "constraint", "gpus"},
    "pack": set[str](),
}


class Destination(Record):
    kind: Literal["here", "ssh", "gcp", "slurm", "pack"]
    settings: HostEntry

    @property
    def is_remote(self) -> bool:
        """Whether it has a disk of its own."""
        return self.kind in ("ssh", "gcp", "pack")

    @property
    def platform(self) -> str:
        return self.settings.platform if self.is_remote else this_platform()

    def identity(self) -> dict[str, object]:
        """It stands for hardware that cannot be seen from here."""
        return self.settings.model_dump(include=_NAMING_KEYS[self.kind])


def find_destination(request: Request, suite: Suite, file: YamlFile) -> Destination:
    """The command line comes before the suite, and the suite before the profile's host.yaml."""
    if request.purpose == "pack":
        return Destination(kind="pack", settings=HostEntry())
    profile = find_profile(request.profile, request.base)
    keys = _keys(load_host(profile / "host.yaml"), profile) if (profile / "host.yaml").is_file() else {}
    if request.ssh and "machine" in keys:
        keys = {}  # They describe a machine that is not the one meant.
    # Under another name, a rented machine is still rented as the profile's entry says.
    names = [Path(request.profile).name, request.host] if "machine" in keys else [request.host]
    _refuse_near_misses(names, suite, file)
    for entry in (suite.hosts[name] for name in names if name in suite.hosts):
        if entry.machine and entry.machine != keys.get("machine"):
            keys = {key: value for key, value in keys.items() if key not in ("price_per_hour", "gpu")}
        if "zones" in entry.model_fields_set and not _regions(entry) <= _regions(HostEntry.model_validate(keys)):
            keys.pop("price_per_hour", None)
        keys |= _keys(entry, file.path.parent)
    try:
        settings = HostEntry.model_validate(keys | request.model_dump(include={"ssh", "project"}, exclude_none=True))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{first['loc'][0]}: {first['ctx']['error']}") from None

    if _executor(profile) == "slurm":
        if settings.ssh:
            raise InputError(f"{request.host} has `ssh`, but Slurm jobs are submitted from where Fairstep runs.")
        if (gpus := settings.gpus) is None:
            has_use = any(arm.device.startswith("cuda") for arm in suite.arms)
            scripted = (
                arm for entry in filter(suite.is_a_script, suite.workloads) for arm in suite.arms_of(entry).values()
            )
            has_use |= any("device" not in arm.model_fields_set for arm in scripted)
            gpus = slurm.gpus_to_ask_for(settings.partition) if has_use else 0
        return Destination(kind="slurm", settings=settings.model_copy(update={"gpus": gpus}))
    if settings.ssh:
        return Destination(kind="ssh", settings=settings)
    if settings.project and not settings.machine:
        problem = f"{request.host} has a `project`, and no `machine` to rent there"
        raise InputError(f"{problem}. Use --profile gcp-a100, or name one in the suite.")
    if not settings.machine or (settings.gpu and any(_is_model(settings.gpu, gpu.name) for gpu in nvidia_gpus())):
        return Destination(kind="here", settings=settings)
    if not settings.price_per_hour:
        raise file.error(
            ["hosts", request.host], f"needs the `price_per_hour` of {settings.machine} there, to bound the cost."
        )
    return Destination(kind="gcp", settings=settings)


def _is_model(wanted: str, name: str) -> bool:
    """By whole words: an RTX A1000 is no A100, and an L40S is no L4."""
    words = [set(re.findall(r"[^\W_]+", text.casefold())) for text in (wanted, name)]
    return bool(words[0]) and words[0] <= words[1]


def _refuse_near_misses(names: list[str], suite: Suite, file: YamlFile) -> None:
    """A slip in a host's name would measure the wrong machine, or rent one without the suite's cap."""
    if names[-1] in suite.hosts:
        return
    for written in (written for written in suite.hosts if written not in names):
        for name in (name for name in names if _letters(name) == _letters(written)):
            raise file.error(
                ["hosts", written], f"is nearly the name of the host to be measured, '{name}'. Spell both the same way."
            )


def _letters(name: str) -> tuple[list[str], list[str]]:
    """Equal for names that differ only in case, punctuation or the order of their letters."""
    return sorted(filter(str.isalpha, name.casefold())), [char for char in name if char.isdigit()]


def _keys(entry: HostEntry, folder: Path) -> dict[str, object]:
    keys = entry.model_dump(exclude_unset=True)
    return keys | ({"ssh_config": str(locate(folder, entry.ssh_config))} if entry.ssh_config else {})


def _regions(entry: HostEntry) -> set[str]:
    return {zone.rpartition("-")[0] for zone in entry.zones}


def _executor(profile: Path) -> object:
    configs = [YamlFile.read(path).data for path in sorted(profile.glob("config*.yaml"))]
    return next((config["executor"] for config in configs if isinstance(config, dict) and "executor" in config), None)
