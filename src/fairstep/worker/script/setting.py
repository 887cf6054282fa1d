"""The variables with which a script's command starts: its user's own, and those that bring Fairstep in."""

import importlib.util
import json
import os
import shlex
import socket
import sys
from pathlib import Path

from fairstep.protocol import Script
from fairstep.worker.process import opened_files
from fairstep.worker.script.meeting import LENT, ORDERS, Orders

_PYTHONS = ("python", "python3", f"python3.{sys.version_info.minor}")
_LAUNCHERS = ("torchrun", "accelerate")
_SILENCE = {
    "WANDB_MODE": "disabled",
    "COMET_MODE": "DISABLED",
    "NEPTUNE_MODE": "debug",
    "CLEARML_OFFLINE_MODE": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
_SHIM = """#!/bin/sh
PATH=":$PATH:"
PATH=${{PATH%%:{shims}:*}}:${{PATH#*:{shims}:}}
PATH=${{PATH#:}}
PATH=${{PATH%:}}
case ":$PYTHONPATH:" in *:{startup}:*) ;; *) export PYTHONPATH={startup}${{PYTHONPATH:+:$PYTHONPATH}} ;; esac
exec {program} "$@"
"""


def script_variables(script: Script, orders: Orders, cache: str | None) -> dict[str, str]:
    home = Path(orders.home)
    own = dict(os.environ if script.variables is None else script.variables)
    loopback = "lo" if sys.platform == "linux" else "lo0"
    defaults = {"PYTHONHASHSEED": "0", "PET_LOCAL_ADDR": "127.0.0.1"}
    ours = {
        ORDERS: json.dumps(vars(orders)),
        "PYTHONPATH": os.pathsep.join(filter(None, [opened_files.STARTUP, own.get("PYTHONPATH")])),
        "PATH": os.pathsep.join([str(home / "bin"), own.get("PATH", os.defpath)]),
        "PYTHONUNBUFFERED": "1",  # Or the last lines of a script that is killed would be lost.
        "MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow.db",
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        # An arm's first trial finds nothing compiled, and its later ones share what that has compiled.
        "TORCHINDUCTOR_CACHE_DIR": cache or str(home / "compiled"),
    }
    if orders.copy:  # Trials then share the machine's ports, and cannot write to its temporary folder.
        ours |= {"TMPDIR": str(home), "PET_MASTER_PORT": str(_free_port())}
    return defaults | own | _SILENCE | ours


def furnish(home: Path, script: Script) -> None:
    """With programs that stand before the real ones on the PATH, and with the modules that inspecting needs.

    A wrapper may set PYTHONPATH anew, and those programs then put Fairstep back on it.
    """
    (shims := home / "bin").mkdir()
    for name in (*_PYTHONS, *_LAUNCHERS):
        program = sys.executable if name in _PYTHONS and script.variables is None else name
        named = {"shims": shims, "startup": opened_files.STARTUP, "program": program}
        if script.variables is None or _is_on_path(name, script.variables.get("PATH", "")):
            (shims / name).write_text(_SHIM.format(**{key: shlex.quote(str(one)) for key, one in named.items()}))
            (shims / name).chmod(0o755)
    (home / LENT).mkdir()
    for spec in filter(None, map(importlib.util.find_spec, ("psutil", "threadpoolctl"))):
        origin = Path(str(spec.origin))
        module = origin.parent if spec.submodule_search_locations else origin
        (home / LENT / module.name).symlink_to(module)


def _is_on_path(name: str, path: str) -> bool:
    return any(Path(folder, name).is_file() for folder in path.split(os.pathsep))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
