"""What a format's reader returns, and what several of them share."""

from dataclasses import dataclass, replace

from fairstep.records.imported import LogOrigin, Process


@dataclass(frozen=True)
class Found:
    workload: str
    origin: LogOrigin
    """Its note says which column or field was read, in which unit and by which rule."""
    processes: list[Process]
    arm: str | None = None
    """None names it after its file."""
    part: int | None = None
    """Its place among the runs in one file, where those differ too much to be one arm."""
    training: str | None = None
    """Files that tell of one training share this. Only one is kept, and an `exact` one if there is any."""
    exact: bool = True

    def noted(self, *sentences: str | None) -> "Found":
        return replace(self, origin=noted(self.origin, *sentences))


def require_few(count: int, most: int, what: str) -> None:
    if count > most:
        raise ValueError(f"it is over the limit of {most:,} {what}. Import a part of it.")


def noted(origin: LogOrigin, *sentences: str | None) -> LogOrigin:
    return origin.model_copy(update={"note": " ".join(filter(None, (origin.note, *sentences)))})
