"""A real one-node Slurm on loopback, from Debian's slurm-wlm. It needs root.

    python -m services.slurm COMMAND...

from tests/support/ runs a command while the cluster is up.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from services.processes import free_port, kill_tree, program, wait_until

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")


def _configuration(folder):
    cpus = psutil.cpu_count()
    return f"""
ClusterName=fairstep
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
MpiDefault=none
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=4000
PartitionName=main Nodes=localhost Default=YES State=UP
PartitionName=other Nodes=localhost State=UP
"""


@contextlib.contextmanager
def cluster():
    """Yields the variables with which Slurm's commands find it."""
    with tempfile.TemporaryDirectory(prefix="slurm-") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        (folder / "slurm.conf").write_text(_configuration(folder))
        # Snakemake's plugin drops SLURM_CONF before it calls srun, which would then read /etc/slurm.
        (folder / "srun").write_text(f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {program("srun")} "$@"\n')
        (folder / "srun").chmod(0o755)
        variables = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": f"{folder}:{os.environ['PATH']}"}

        def serve(name, *arguments):
            log = stack.enter_context((folder / f"{name}.log").open("wb"))
            server = subprocess.Popen([program(name), *arguments], env=os.environ | variables, stdout=log, stderr=log)
            stack.callback(server.wait)
            stack.callback(kill_tree, server.pid)

        def is_idle():
            states = subprocess.run(["sinfo", "-h", "-o", "%t"], env=os.environ | variables, capture_output=True)
            return states.stdout.strip() == b"idle"

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        serve("munged", "--foreground", "--force", *(f"--{flag}={folder}/munge.{end}" for flag, end in files.items()))
        wait_until((folder / "munge.socket").exists, "munged", 20)
        serve("slurmctld", "-D")
        serve("slurmd", "-D", "-N", "localhost")
        wait_until(is_idle, "Slurm's node", 60)
        yield variables


if __name__ == "__main__":
    with cluster() as found:
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | found).returncode)
