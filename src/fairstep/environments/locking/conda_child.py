"""The process in which py-rattler runs. conda.py starts it."""

import asyncio
import json
import os
import sys
from typing import Any

import rattler

from fairstep.environments.locking.specs import CHANNEL
from fairstep.paths import writable_cache

# What a lock may assume of a host. They are fixed, so a lock does not depend on the machine that solved it.
_LINUX = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}
_MACOS = {"__unix": "0", "__osx": "13.0"}
_CUDA = {"__cuda": "12.9"}


async def _solve(dependencies: list[str], target: str) -> list[dict[str, Any]]:
    assumed = _MACOS if target.startswith("osx") else _LINUX
    # Offered unasked, a driver would make a plain `pytorch` resolve to several gigabytes of CUDA.
    if any("cuda" in dependency or "gpu" in dependency for dependency in dependencies):
        assumed = assumed | _CUDA
    records = await rattler.solve(
        [CHANNEL],
        [rattler.MatchSpec(dependency) for dependency in dependencies],
        gateway=rattler.Gateway(cache_dir=writable_cache("repodata")),
        platforms=[rattler.Subdir(target), rattler.Subdir("noarch")],
        virtual_packages=[
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in assumed.items()
        ],
    )
    return [
        {
            "name": record.name.normalized,
            "version": str(record.version),
            "build": str(record.build),
            "subdir": record.subdir,
            "file": record.file_name,
            "sha256": record.sha256.hex() if record.sha256 else None,
            "noarch": "python" if record.noarch.python else "generic" if record.noarch.generic else None,
            "site_packages": record.python_site_packages_path,
        }
        for record in records
    ]


async def _install(packages: list[dict[str, Any]], target: str, folder: str, prefix: str) -> None:
    # A remote host has conda-forge's py-rattler, which is older than these two names.
    as_build: Any = getattr(rattler, "BuildString", str)
    as_platform = getattr(rattler, "Subdir", None) or vars(rattler)["Platform"]
    channel = rattler.Channel(CHANNEL).base_url
    records = [
        rattler.RepoDataRecord(
            rattler.PackageRecord(
                name=package["name"],
                version=package["version"],
                build=as_build(package["build"]),
                build_number=0,
                subdir=package["subdir"],
                noarch=package["noarch"],
                sha256=bytes.fromhex(package["sha256"]),
                python_site_packages_path=package["site_packages"],
            ),
            file_name=package["file"],
            url=f"{channel}{package['subdir']}/{package['file']}",
            channel=channel,
        )
        for package in packages
    ]
    await rattler.install(
        records,
        folder,
        cache_dir=writable_cache("packages"),
        platform=as_platform(target),
        alternative_target_prefix=prefix,
        show_progress=sys.stderr.isatty(),
    )


def _serve(action: str) -> None:
    arguments = json.load(sys.stdin)
    reply: dict[str, Any]
    try:
        reply = {"result": asyncio.run(_solve(**arguments) if action == "solve" else _install(**arguments))}
    except Exception as error:
        reply = {"error": str(error).strip(), "kind": type(error).__name__}
    print(json.dumps(reply), flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1])
