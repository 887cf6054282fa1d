"""Builds what the real tests would otherwise build one by one. Whatever fails here, they report."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from locked_python import locked

from fairstep.environments.locking.locks import this_platform
from fairstep.environments.runtimes import launcher_for
from fairstep.errors import FairstepError
from fairstep.remote.bundles import python_bundle


def build(*images):
    for name, runtime in images:
        with contextlib.suppress(FairstepError):
            launcher_for(locked(name), runtime)


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        pool.submit(build, ("cpu-onednn", "apptainer"), ("cpu-openblas", "apptainer"))
        pool.submit(build, ("cpu-openblas", "podman"), ("cpu-openblas", "native"))
        pool.submit(python_bundle, this_platform())
