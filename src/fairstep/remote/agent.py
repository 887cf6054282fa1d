"""Runs on a remote host, and answers the requests of client.py. It stops, with its job, when the connection closes.

An attempt stays here until the sender says that it has stored it.
"""

import os
import select
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from fairstep.environments.needs import old_driver
from fairstep.environments.unusable import forget_unusable, why_unusable
from fairstep.errors import FairstepError
from fairstep.files import files_under
from fairstep.hosts.exclusive import exclusive_host
from fairstep.hosts.facts import host_facts
from fairstep.hosts.gpus import awaits_driver
from fairstep.measure.preflight.preparation import preparation_key
from fairstep.paths import REMOTE_RUNS, cache
from fairstep.planning.child import start_job
from fairstep.planning.earlier.hindered import present_states, uninstalled_states
from fairstep.planning.plan import Plan, PlannedCase
from fairstep.planning.warnings import warn_of_host
from fairstep.records import layout
from fairstep.records.layout import STATE
from fairstep.remote import mirror
from fairstep.remote.wire import GREETING, Wire

_DRIVER_PATIENCE_S = 180
_LOOK_EVERY_S = 0.25


class Agent:
    def __init__(self, wire: Wire, run_id: str) -> None:
        self._wire = wire
        self.root, self._run = cache(REMOTE_RUNS, run_id, "files"), cache(REMOTE_RUNS, run_id, "run")
        self._plan: Plan

    def outdated(self, digests: dict[str, str], folders: list[str]) -> None:
        with exclusive_host():  # Reading them all would disturb whoever is measuring here.
            self._wire.send({"names": mirror.outdated(self.root, digests, folders)})

    def load_plan(self, plan: str, package: str, needs_gpu: bool) -> None:
        deadline = time.monotonic() + _DRIVER_PATIENCE_S
        while needs_gpu and awaits_driver():
            if time.monotonic() > deadline:
                raise FairstepError("The machine has a GPU, but no driver that answers. Check its `image_family`.")
            time.sleep(2)
        host = host_facts()
        if needs_gpu and host.gpus and (problem := old_driver(host.gpus[0])):
            raise FairstepError(f"{problem} Check its `image_family`.")
        self._plan = mirror.relocated(
            Plan.model_validate_json(plan).for_host(host), self.root, Path(package), self._run
        )
        if self._plan.again:
            shutil.rmtree(self._run / STATE, ignore_errors=True)
        variants = (code for planned in self._plan.cases.values() for code in planned.task.variants.values())
        for folder in (self._plan.suite_folder, *(code.folder for code in variants)):
            folder.mkdir(parents=True, exist_ok=True)
        forget_unusable()
        warn_of_host(self._plan)
        self._wire.send({"host": host.model_dump(mode="json")})

    def run(self, job: str, subject: str, collected: list[str], known: dict[str, dict[str, object]]) -> None:
        """`known` has, for each case that rests on others, what the sender has learned from the results it holds."""
        cases = self._plan.cases | {
            key: PlannedCase.model_validate(dict(self._plan.cases[key]) | own) for key, own in known.items()
        }
        plan = self._plan.model_copy(update={"collected": collected, "cases": cases})
        with start_job(plan, job, subject, self._run / ".logs" / f"{job}-{subject}.log") as child:
            while child.poll() is None:
                if select.select([self._wire.incoming], [], [], _LOOK_EVERY_S)[0]:  # Nothing is sent meanwhile.
                    raise ConnectionError
        if child.returncode:
            raise FairstepError(f"The workflow's `{job}` job did not finish.")
        self._wire.send({})

    def attempt(self, stored: str | None) -> None:
        """Drop the one that the sender has `stored`, and send the next, if there is one that cannot go on here."""
        with exclusive_host():  # The job of a connection that was lost unnoticed may still be measuring.
            cases = sorted(self._run.glob("cases/*"))
            going_on = {layout.resumable(case) for case in cases if case.name in self._plan.cases}
            found = [path for case in cases for path in layout.attempts(case) if path not in going_on]
            names = {path.relative_to(self._run).as_posix(): path for path in found}
            if stored in names:
                # Renamed first, or a rest of it would be taken for another attempt.
                shutil.rmtree(names.pop(stored).rename(self._run / f".stored-{time.time_ns()}"))
            name, folder = next(iter(names.items()), (None, None))
            files = {file.relative_to(folder).as_posix(): file for file in files_under(folder)} if folder else {}
        self._wire.send({"name": name}, files)

    def hindrances(self) -> None:
        unusable = [name for name, software in self._plan.software.items() if why_unusable(software)]
        self._wire.send({"states": present_states() | uninstalled_states(unusable)})

    def preparations(self) -> None:
        """Their keys hold paths, so the sender cannot know them."""
        waiting = self._plan.preparations()
        keys = {case: preparation_key(planned.task) for case, planned in self._plan.cases.items()}
        self._wire.send({"by_case": {case: key for case, key in keys.items() if key in waiting}})


def main(run_id: str) -> None:
    wire = Wire(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # Whatever a job prints must stay off the wire.
    agent = Agent(wire, run_id)
    requests = (agent.load_plan, agent.outdated, agent.preparations, agent.hindrances, agent.run, agent.attempt)
    by_name: dict[str, Callable[..., None]] = {request.__name__: request for request in requests}
    try:
        wire.outgoing.write(GREETING)
        wire.outgoing.flush()
        while True:
            message = wire.receive(agent.root)
            by_name[message.pop("op")](**message)
    except ConnectionError:
        return
    except (FairstepError, OSError) as error:
        sys.exit(f"fairstep: {error}")  # Not on the wire, where a sender that is still writing would miss it.


if __name__ == "__main__":
    main(*sys.argv[1:])
