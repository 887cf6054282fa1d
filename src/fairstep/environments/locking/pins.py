"""A lock pins each package by name, version and sha256. It holds no download address."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import Field

from fairstep.files import digest_of, write_atomically
from fairstep.records.model import Record

_Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Package(Record):
    name: str
    version: str
    build: str
    subdir: str
    file: str
    sha256: _Sha256
    noarch: str | None = None
    site_packages: str | None = None


class Wheel(Record):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$")
    version: str = Field(pattern=r"^[\w.!+]+$")
    sha256: list[_Sha256] = Field(min_length=1)
    """Of each of its files that fits the platform."""


class Lock(Record):
    platform: str
    spec_digest: str
    packages: list[Package]
    wheels: list[Wheel] = []

    @property
    def digest(self) -> str:
        of_wheels = (sha256 for wheel in self.wheels for sha256 in wheel.sha256)
        return digest_of(sorted([*(package.sha256 for package in self.packages), *of_wheels]))

    @property
    def versions(self) -> dict[str, str]:
        pinned: list[Package | Wheel] = [*self.packages, *self.wheels]
        return {package.name: package.version for package in pinned}

    def write(self, path: Path) -> None:
        """One package a line, so that a diff shows what changed."""
        parts = [f'"platform": "{self.platform}", "spec_digest": "{self.spec_digest}"']
        for key, rows in self.model_dump(include={"packages", "wheels"}, exclude_none=True).items():
            lines = ",\n".join(map(json.dumps, rows))
            parts += [f'"{key}": [\n{lines}\n]'] if rows else []
        write_atomically(path, f"{{{', '.join(parts)}}}\n")
