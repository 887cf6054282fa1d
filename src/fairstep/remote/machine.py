"""One virtual machine on Google Cloud, from its creation to its deletion."""

import contextlib
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass

from fairstep.errors import FairstepError
from fairstep.interrupts import uninterrupted
from fairstep.planning.progress import say
from fairstep.remote.client import PAUSES_S
from fairstep.remote.gcloud import Gcloud, GcloudError
from fairstep.remote.link import Link
from fairstep.suite.schema import HostEntry

_DELETION_PAUSES_S = (2, 10, 30)
_CAP_SLACK_S = 60
_MOST_DENIALS = 7
"""A new machine takes a minute to learn of a key."""


@dataclass
class Machine:
    cloud: Gcloud
    name: str
    settings: HostEntry
    cap_s: int
    zone: str | None = None
    """Set for as long as the machine may exist."""
    _asked_at: float = 0.0

    @contextlib.contextmanager
    def rented(self, label: str) -> Iterator[Link]:
        try:
            self._create(label)
            zone = str(self.zone)
            link = Link(self.name, lambda script: self.cloud.shell(self.name, zone, script), self.settings)
            self._wait_for(link)
            yield link
        finally:
            self.delete()

    def check_alive(self) -> None:
        """Raises FairstepError, with the reason, if the machine is known to have stopped."""
        zone = str(self.zone)
        try:
            if self.cloud.run(self.cloud.status(self.name, zone))["status"] in ("PROVISIONING", "STAGING", "RUNNING"):
                return
        except GcloudError as error:
            if error.cause == "login":
                raise
            if error.cause != "gone":
                return  # It may be our own network that is down.
        preempted = self.settings.spot
        with contextlib.suppress(GcloudError):
            preempted = bool(self.cloud.run(self.cloud.preemptions(self.name, zone)))
        if self._lasted_s() >= self.cap_s - _CAP_SLACK_S:
            reason = f"reached its time cap of {self.cap_s // 60} min. To allow more, give the host a `max_time`"
        elif preempted:
            reason = (
                "was preempted: Google took the spot machine back. To prevent that, set `spot: false` under `hosts`"
            )
        else:
            reason = "was stopped from outside, or for maintenance by Google"
        raise FairstepError(f"{self.name} {reason}. Finished measurements are kept.")

    def delete(self) -> None:
        """Nothing is printed before it is done, since printing can fail."""
        if self.zone is None:
            return
        deletion = self.cloud.deletion(self.name, self.zone)
        with uninterrupted():
            for pause_s in (*_DELETION_PAUSES_S, None):
                try:
                    self.cloud.run(deletion)
                    break
                except GcloudError as error:
                    if error.cause == "gone":
                        break
                    if pause_s is None or error.cause == "login":
                        raise FairstepError(
                            f"{self.name} MAY STILL BE RUNNING, and costs money. If it has stopped, no time cap "
                            f"deletes it. To do so:\n  {shlex.join(deletion)}\n{error}"
                        ) from None
                    time.sleep(pause_s)
            self.zone = None
            if self._asked_at:
                lasted_s = min(self._lasted_s(), self.cap_s)
                cost = (self.settings.price_per_hour or 0) * lasted_s / 3600
                say(f"{self.name} is deleted, after {lasted_s / 60:.0f} min: about ${cost:.2f}.")

    def _create(self, label: str) -> None:
        refusals: dict[str, GcloudError] = {}
        for zone in self.settings.zones:
            # A quota is a region's, or the whole project's.
            if any(e.cause == "quota" and zone[:-2] == other[:-2] for other, e in refusals.items()):
                continue
            say(f"Creating {self.name} in {zone}")
            with uninterrupted():  # A machine that is still being made cannot be deleted.
                self.zone, self._asked_at = zone, time.time()
                try:
                    self.cloud.run(self.cloud.creation(self.name, zone, self.settings, self.cap_s, label))
                    return
                except GcloudError as error:
                    if not error.may_have_acted:
                        self.zone = None
                    if error.cause not in ("stock-out", "quota"):
                        raise
                    refusals[zone] = error
        if quota := next((error for error in refusals.values() if error.cause == "quota"), None):
            raise quota
        raise FairstepError(
            f"Google has no {self.settings.machine} free in {', '.join(refusals)}. Nothing was rented. "
            "Try later, or give the host other `zones`."
        )

    def _wait_for(self, link: Link) -> None:
        say(f"Waiting for {self.name} to boot")
        denials = 0
        for pause_s in PAUSES_S:
            try:
                link.missing([])
                return
            except ConnectionError as error:
                said = str(error)
            if (denials := denials + ("Permission denied" in said)) == _MOST_DENIALS:
                remedy = "If ~/.ssh/google_compute_engine has a passphrase, load it with ssh-add."
                raise FairstepError(f"{self.name} refuses gcloud's key. {remedy}\n{said}")
            self.check_alive()
            time.sleep(pause_s)
        raise FairstepError(f"{self.name} never answered SSH. Does the project's firewall allow port 22?\n{said}")

    def _lasted_s(self) -> float:
        """By the wall clock, which goes on while a laptop sleeps."""
        return time.time() - self._asked_at
