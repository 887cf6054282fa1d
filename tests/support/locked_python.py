"""Prints the path of the Python in `cpu-openblas`, which has torch. Installs it if need be."""

from fairstep.environments.locking.locks import obtain_lock
from fairstep.environments.locking.specs import built_in_environments, read_worker_spec
from fairstep.environments.runtimes import Native
from fairstep.environments.software import Software


def locked(name):
    return Software.of(name, obtain_lock(read_worker_spec(built_in_environments()[name])))


def locked_python(name="cpu-openblas"):
    return Native().launcher(locked(name)).python


if __name__ == "__main__":
    print(locked_python())
