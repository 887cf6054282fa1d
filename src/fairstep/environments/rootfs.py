"""The root file system of every image. It is made from locks, with no registry."""

from pathlib import Path

from fairstep.environments.install import ensure_installed, install_at, precompile
from fairstep.environments.launchers import IMAGE_PREFIX
from fairstep.environments.locking.locks import obtain_lock
from fairstep.environments.locking.pins import Lock
from fairstep.environments.locking.specs import read_spec
from fairstep.files import SHORT_DIGEST, digest_of, tree_digests
from fairstep.paths import asset

_BASE_PREFIX = Path("/opt/base")


def recipe_digest() -> str:
    """Changes with anything but the lock that goes into an image."""
    return digest_of(tree_digests(asset("containers")))


def image_name(lock: Lock | None) -> str:
    return f"{lock.digest[:SHORT_DIGEST] if lock else 'base'}-{recipe_digest()[:6]}"


def fill_root(root: Path, lock: Lock | None) -> list[str]:
    """Returns the build arguments of both recipes. None gives the base alone, enough to try whether containers run."""
    base = obtain_lock(read_spec(asset("containers", "base.yaml")))

    def inside(prefix: Path) -> Path:
        return root / prefix.relative_to("/")

    install_at(base, inside(_BASE_PREFIX), _BASE_PREFIX)
    if lock:
        install_at(lock, inside(IMAGE_PREFIX), IMAGE_PREFIX)
        precompile(ensure_installed(lock) / "bin/python", inside(IMAGE_PREFIX), IMAGE_PREFIX)
    for folder in ("dev", "etc", "proc", "sys", "tmp", "usr", "var/tmp"):
        (root / folder).mkdir(parents=True)
    for folder in ("tmp", "var/tmp"):
        (root / folder).chmod(0o1777)
    sysroot = next(inside(_BASE_PREFIX).glob("*/sysroot")).relative_to(root)
    links = {
        "bin": "opt/base/bin",
        "lib": f"{sysroot}/lib64",
        "lib64": f"{sysroot}/lib64",
        "usr/bin": "../opt/base/bin",
        "usr/lib": f"../{sysroot}/usr/lib64",
        "usr/lib64": f"../{sysroot}/usr/lib64",
    }
    (inside(_BASE_PREFIX) / "bin/sh").symlink_to("bash")
    for name, target in links.items():
        (root / name).symlink_to(target)
    # 200 MB of raw material for locales that are never generated.
    (root / sysroot / "usr/lib64/locale/locale-archive.tmpl").unlink(missing_ok=True)
    # Apptainer adds the calling user to these two files, but only if they exist.
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/bash\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    return [f"--build-arg=LOCK={lock.digest if lock else 'none'}", f"--build-arg=BASE_LOCK={base.digest}"]
