"""Notes of the environments that this invocation could not set up, so that its other jobs do not try again."""

from pathlib import Path

from fairstep.environments.software import Software
from fairstep.files import SHORT_DIGEST, write_atomically
from fairstep.paths import cache


def why_unusable(software: Software) -> str | None:
    return _note(software).read_text(encoding="utf-8") if _note(software).exists() else None


def note_unusable(software: Software, reason: str) -> None:
    write_atomically(_note(software), reason)


def forget_unusable() -> None:
    """With Snakemake's markers for them, which say that their jobs are done."""
    for note in list(cache("markers").glob("*.unusable")):
        for marker in list(note.parent.glob(f"*{note.stem}.*")):
            marker.unlink(missing_ok=True)


def _note(software: Software) -> Path:
    return cache("markers", f"{software.digest[:SHORT_DIGEST]}.unusable")
