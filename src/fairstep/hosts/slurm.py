"""What a case asks of Slurm. Snakemake's executor plugin submits it."""

import os
import shutil
import subprocess

from fairstep.errors import FairstepError, InputError, suggest
from fairstep.suite.schema import HostEntry

# All of the node's memory, which `--exclusive` does not imply. The plugin has no way to pass `--mem=0`.
VARIABLES = {"SBATCH_MEM_PER_NODE": "0"}
_PROBING_S = 600


def resources(settings: HostEntry) -> dict[str, object]:
    named = {
        "slurm_partition": settings.partition,
        "slurm_account": settings.account,
        "constraint": settings.constraint,
    }
    # These leave the counts of CPUs and memory out of the request, so that the job gets the whole node.
    whole_node = {"slurm_extra": "--exclusive", "nodes": 1, "cpus_per_task": -1, "mem_mb": 0}
    gpus = {"gpu": settings.gpus} if settings.gpus else {}
    return {name: value for name, value in named.items() if value} | whole_node | gpus


def time_limit_s(settings: HostEntry, longest_s: float) -> float:
    return max(60, settings.max_time or _PROBING_S + longest_s)


def gpus_to_ask_for(partition: str | None) -> int:
    """One if the partition has any. Without Slurm none, so that a dry run works anywhere."""
    return int(any("gpu" in gres for gres in _partitions().get(partition, []))) if shutil.which("sinfo") else 0


def check_partition(partition: str | None) -> None:
    if not shutil.which("sbatch"):
        raise InputError(
            "This profile submits to Slurm, and there is no `sbatch` here. Run it on a cluster's login node."
        )
    if partition not in (known := _partitions()):
        problem = f"Slurm has no partition '{partition}'" if partition else "Slurm has no default `partition`"
        raise InputError(f"{problem}. {suggest(partition or '', filter(None, known))}")


def _partitions() -> dict[str | None, list[str]]:
    """The generic resources of each one's nodes. The default partition is under None too."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("SINFO_")}
    command = ["sinfo", "--noheader", "--all", "--format=%P %G"]
    result = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace")
    if result.returncode:
        said = result.stderr.strip() or f"It exits with status {result.returncode}."
        raise FairstepError(f"Slurm does not answer `sinfo`. Run Fairstep where you submit jobs.\n{said}")
    found: dict[str | None, list[str]] = {}
    for name, _, gres in (line.partition(" ") for line in result.stdout.splitlines()):
        for key in (name[:-1], None) if name.endswith("*") else (name,):
            found.setdefault(key, []).append(gres)
    return found
