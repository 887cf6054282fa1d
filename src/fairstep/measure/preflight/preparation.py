"""Runs a workload's `prepare`: once on a host, untimed, with the network and with leave to write."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from fairstep.environments.launchers import Access
from fairstep.errors import FairstepError
from fairstep.files import short_digest, slug, write_atomically
from fairstep.measure.reads import preparation_reads
from fairstep.measure.spec import SEED
from fairstep.measure.touched_files import watch_request
from fairstep.measure.workers.errors import WorkerError
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.paths import cache
from fairstep.protocol import Prepare
from fairstep.records.privacy.credentials import credentials_in
from fairstep.records.privacy.seals import sealed
from fairstep.records.reads import READS, Read, Reads
from fairstep.suite.states import States
from fairstep.suite.task import Task

_PATIENCE_S = 24 * 3600
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_RESOLVING = (Path("/etc/hosts"), Path("/etc/resolv.conf"))


def prepared_home(task: Task) -> Path | None:
    """It outlasts an edit of the workload, so that nothing is downloaded twice."""
    if task.preparation is None:
        return task.prepared
    return cache("prepared", short_digest([str(task.folder), str(task.preparation.file)]))


def preparation_key(task: Task) -> str | None:
    """Cases that would make the same call share one."""
    if task.preparation is None:
        return None
    identity = [str(prepared_home(task)), task.preparation.digest, task.preparation.params]
    digest = short_digest(sealed(identity, credentials_in(task.preparation.params)))
    return f"{slug(task.preparation.function)}-{digest}"


def is_prepared(task: Task) -> bool:
    if task.preparation is None:
        return True
    reads = prepared_reads(task)
    return reads is not None and all(path.exists() for path in task.data) and States(task.out).hold(reads, task)


def prepared_reads(task: Task) -> list[Read] | None:
    """What its `prepare` read when it last ran here. None if it has not."""
    if task.preparation is None or not _reads_file(task).exists():
        return None
    return Reads.model_validate_json(_reads_file(task).read_bytes()).files


def prepare(task: Task, placement: Placement) -> None:
    preparation, home = task.preparation, prepared_home(task)
    assert preparation
    assert home
    home.mkdir(parents=True, exist_ok=True)
    _reads_file(task).unlink(missing_ok=True)  # Until it has finished, what it makes may be only half there.
    network = _network_variables()
    certificates = [Path(network[name]) for name in _CERTIFICATES if name in network]
    access = Access(
        readable=[*task.readable, *filter(Path.exists, [*certificates, *_RESOLVING])],
        writable=[home, task.folder, *task.linked, *(_nearest_folder(path).resolve() for path in task.data)],
        network=True,
    )
    placement = replace(placement, vars=network | {"HOME": str(home), "HF_HUB_OFFLINE": "0"} | placement.vars)
    params, paths = task.arguments(preparation.params)
    watch = watch_request(task, task, skip_data=False)
    request = Prepare(
        file=str(preparation.file), function=preparation.function, params=params, paths=paths, seed=SEED, watch=watch
    )
    with (
        closing(Supervisor(placement.launcher, access)) as supervisor,
        closing(WorkerProcess(supervisor, placement, task.folder)) as worker,
    ):
        try:
            worker.ask(request, _PATIENCE_S)
        except WorkerError as error:
            raise FairstepError(f"The `prepare` of {task.name} failed.\n{error.traceback or error}") from None
        reads = preparation_reads(task, supervisor)
    if missing := [os.path.relpath(path, task.folder) for path in task.data if not path.exists()]:
        raise FairstepError(f"{task.name} needs {', '.join(missing)}, which its `prepare` has not made.")
    write_atomically(_reads_file(task), Reads(files=reads).model_dump_json())


def _reads_file(task: Task) -> Path:
    return cache("prepared", f"{preparation_key(task)}.{READS}")


def _network_variables() -> dict[str, str]:
    """How this host reaches the network and Hugging Face, but not where it keeps what it fetches."""

    def is_passed(name: str) -> bool:
        of_hub = name.startswith("HF_") and not name.endswith(("_HOME", "_CACHE", "_PATH"))
        return of_hub or name in _CERTIFICATES or name.upper().endswith("_PROXY")

    return {name: value for name, value in os.environ.items() if is_passed(name)}


def _nearest_folder(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.is_dir())
