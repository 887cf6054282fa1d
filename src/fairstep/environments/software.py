"""What an arm's `env` comes to: a lock, an image of the user's, or the Python that runs Fairstep."""

import importlib.metadata
import platform
import re
from pathlib import Path

from fairstep.environments.locking.pins import Lock
from fairstep.files import digest_of
from fairstep.records.model import Environment, Record

_BY_DIGEST = re.compile(r"(?:docker://)?((?:[a-z0-9][\w.:/-]*@)?sha256:([0-9a-f]{64}))")


class OwnImage(Record):
    """Either a SIF file, or the reference by which an engine finds it."""

    sha256: str
    file: Path | None = None
    reference: str | None = None

    @classmethod
    def by_digest(cls, text: str) -> "OwnImage | None":
        match = _BY_DIGEST.fullmatch(text)
        return cls(sha256=match[2], reference=match[1]) if match else None

    @property
    def in_registry(self) -> bool:
        """A bare `sha256:` is the ID of an image that only a local engine has."""
        return "@" in (self.reference or "")


class Software(Record):
    name: str
    digest: str
    lock: Lock | None = None
    image: OwnImage | None = None

    @classmethod
    def of(cls, name: str, pinned: Lock | OwnImage | None) -> "Software":
        if isinstance(pinned, Lock):
            return cls(name=name, digest=pinned.digest, lock=pinned)
        if pinned:
            return cls(name=name, digest=pinned.sha256, image=pinned)
        installed = {_installation(package) for package in importlib.metadata.distributions()}
        return cls(name=name, digest=digest_of([platform.python_version(), sorted(installed)]))

    def as_run(self, runtime: str, **details: str | None) -> Environment:
        """What an attempt records of it."""
        return Environment(name=self.name, lock_digest=self.digest if self.lock else None, runtime=runtime, **details)

    @property
    def is_pinned(self) -> bool:
        return bool(self.lock or self.image)


def _installation(package: importlib.metadata.Distribution) -> str:
    """Other code can be installed under the same version. Scripts are left out, since each holds its Python's path."""
    files = [line for line in (package.read_text("RECORD") or "").splitlines() if not line.startswith("../")]
    return digest_of([package.name, package.version, files])
