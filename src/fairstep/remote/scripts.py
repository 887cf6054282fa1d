"""The three commands that a remote host is given. They need a shell, `uname` and `tar`, and no root."""

import shlex
from collections.abc import Sequence

FAILED = 3
"""The status of a script that ran and failed. Any other failure is the connection's."""
MARK = "fairstep:"


def describe_host(cache: str | None, bundles: Sequence[str]) -> str:
    """Prints the system, the processor, and the bundles that the host has."""
    present = f'$(for b in {shlex.join(bundles)}; do test -d "$c/bundles/$b" && echo $b; done)'
    return _in_shell(cache, f"echo; echo {MARK} $(uname -s -m) {present}")


def unpack(cache: str | None, bundle: str) -> str:
    """From standard input. The folder gets its name last, so that half a bundle is never used."""
    steps = 'mkdir -p "$p" && tar -x -z -o -f - -C "$p" && { test -d "$b" || mv "$p" "$b"; }'
    return _in_shell(
        cache, f'b="$c/bundles/"{shlex.quote(bundle)}; p="$b.$$"; {steps} || s={FAILED}; rm -rf "$p"; exit $s'
    )


def serve(cache: str | None, python: str, code: str, run_id: str) -> str:
    variables = f'FAIRSTEP_CACHE="$c" PYTHONPATH="$c/bundles/{code}" PYTHONHOME= PYTHONNOUSERSITE=1 PYTHONUTF8=1'
    return _in_shell(
        cache, f'{variables} "$c/bundles/{python}/bin/python" -P -m fairstep.remote.agent {run_id} || exit {FAILED}'
    )


def _in_shell(cache: str | None, script: str) -> str:
    """On one line and inside `sh -c`, since the user's own shell may be fish or csh."""
    if cache is None:
        folder = '"${FAIRSTEP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fairstep}"'
    else:
        folder = ("" if cache.startswith("/") else '"$HOME"/') + shlex.quote(cache.removeprefix("~/"))
    return shlex.join(["sh", "-c", f"c={folder}; {script}"])
