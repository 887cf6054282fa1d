"""The `gcloud` commands that Fairstep uses, and what their failures mean."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from typing import Any, Literal

from fairstep.errors import FairstepError
from fairstep.remote.link import SSH_OPTIONS
from fairstep.suite.schema import HostEntry

LABEL = "fairstep"
Cause = Literal["login", "quota", "stock-out", "image", "project", "gone", "other"]
# The first that matches. gcloud has one exit status for them all.
_CAUSES: dict[Cause, str] = {
    "login": r"gcloud auth login|active account|Reauthentication|invalid_grant",
    "quota": r"QUOTA_EXCEEDED|Quota '\w+' exceeded",
    "stock-out": r"RESOURCE_POOL_EXHAUSTED|does not have enough resources|STOCKOUT|does not exist in zone",
    "image": r"/(images|imageFamilyViews)/\S+ (was not|cannot be) found",
    "gone": r"/instances/\S+ was not found",
    "project": r"'projects/[^/']+' was not found|SERVICE_DISABLED|has not been used in|[Bb]illing|[Pp]ermission",
}
# A new Ubuntu machine bars the namespaces that Apptainer needs. And it updates itself, which would be measured too.
_AT_BOOT = (
    "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0; "
    "systemctl stop apt-daily.timer apt-daily-upgrade.timer man-db.timer unattended-upgrades"
)
_TIMEOUT_S = 900


class GcloudError(FairstepError):
    def __init__(self, said: str, project: str) -> None:
        # Warnings come first. Its longer errors are YAML, wrapped anywhere.
        text = " ".join(said.split("ERROR:", 1)[-1].split())
        self.cause: Cause = next((cause for cause, signs in _CAUSES.items() if re.search(signs, text)), "other")
        self.may_have_acted = self.cause in ("login", "other") or "operations" in text.lower()
        """gcloud asks, and then polls an operation. Only the polling may have failed."""
        quota = re.search(r"Quota '(\w+)'", text)
        meanings = {
            "login": "gcloud is not logged in. Run: gcloud auth login",
            "quota": f"Project {project} has too little quota of {quota[1] if quota else 'what this machine needs'}. "
            "A new project has none for GPUs. Ask for it in the Cloud console, under IAM & Admin, Quotas.",
            "image": "The machine's image is no longer offered. Give the host a current `image_family`.",
            "project": f"Project {project} cannot be used. Check its ID, your role in it, its billing, and that "
            "the Compute Engine API is enabled.",
        }
        super().__init__(f"{meanings.get(self.cause, 'A gcloud command failed.')}\ngcloud said:\n{said[-1500:]}")


@dataclass(frozen=True)
class Gcloud:
    """Every command names the project, so gcloud's default is never used."""

    project: str

    def listing(self) -> list[str]:
        return self._compute(
            "instances", "list", f"--filter=labels.{LABEL}:*", "--format=json(name,zone,labels,status)"
        )

    def leftovers(self) -> list[str]:
        """For the user to run. It shows stopped machines too."""
        return self._compute("instances", "list", f"--filter=labels.{LABEL}:*")[:-1]

    def creation(self, name: str, zone: str, settings: HostEntry, cap_s: int, label: str) -> list[str]:
        migrates = str(settings.machine).startswith("e2-") and not settings.spot  # That family can do nothing else.
        return self._compute(
            *("instances", "create", name),
            f"--zone={zone}",
            f"--machine-type={settings.machine}",
            f"--image-family={settings.image_family}",
            f"--image-project={settings.image_project}",
            f"--boot-disk-size={settings.disk_gb}GB",
            "--boot-disk-type=pd-balanced",
            f"--provisioning-model={'SPOT' if settings.spot else 'STANDARD'}",
            f"--maintenance-policy={'MIGRATE' if migrates else 'TERMINATE'}",
            # A stopped machine loses its time cap, and its disk bills on. One that starts again has a cap again.
            "--no-restart-on-failure" if settings.spot else "--restart-on-failure",
            f"--max-run-duration={cap_s}s",
            "--instance-termination-action=DELETE",
            f"--labels={LABEL}={label}",
            "--no-service-account",  # A workload's code gets no access to the project.
            "--no-scopes",
            # With the first, gcloud gives its key to this machine alone.
            f"--metadata=block-project-ssh-keys=TRUE,startup-script={_AT_BOOT}",
        )

    def shell(self, name: str, zone: str, script: str) -> list[str]:
        flags = [f"--ssh-flag={option}" for option in SSH_OPTIONS]
        # gcloud would take the local user's name, and an image may bar root, which that is in many containers.
        return self._compute("ssh", f"fairstep@{name}", f"--zone={zone}", *flags, f"--command={script}")

    def status(self, name: str, zone: str) -> list[str]:
        return self._compute("instances", "describe", name, f"--zone={zone}", "--format=json(status)")

    def preemptions(self, name: str, zone: str) -> list[str]:
        wanted = f"--filter=operationType=compute.instances.preempted AND targetLink~/{name}$"
        return self._compute("operations", "list", f"--zones={zone}", wanted, "--format=json(name)")

    def deletion(self, name: str, zone: str) -> list[str]:
        return self._compute("instances", "delete", name, f"--zone={zone}")

    def run(self, command: list[str]) -> Any:
        """What it prints, if that is asked for as JSON. Raises GcloudError."""
        if not shutil.which(command[0]):
            raise FairstepError(
                "Renting a machine needs `gcloud`. Install the Google Cloud CLI, then: gcloud auth login"
            )
        try:
            result = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIMEOUT_S,
                start_new_session=True,  # Ctrl-C would stop gcloud, but not what it has asked for.
            )
        except subprocess.TimeoutExpired:
            raise GcloudError(f"Nothing, for {_TIMEOUT_S} s.", self.project) from None
        if result.returncode:
            raise GcloudError(result.stderr.strip(), self.project)
        # A listing only warns, whether one zone did not answer or the whole project cannot be used.
        if "Some requests did not succeed" in result.stderr:
            error = GcloudError(result.stderr.strip(), self.project)
            if error.cause in ("login", "project"):
                raise error
        return json.loads(result.stdout) if any(word.startswith("--format=json") for word in command) else None

    def _compute(self, *arguments: str) -> list[str]:
        return ["gcloud", "compute", *arguments, f"--project={self.project}", "--quiet"]
