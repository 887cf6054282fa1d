"""What an attempt's trials read of the user's files, beyond those that the suite lists."""

from typing import Literal

from pydantic import Field

from fairstep.records.model import Record

READS = "reads.json"
SEAL = "+"
How = Literal["read", "looked", "listed", "imported"]


class Read(Record):
    path: str
    """Relative to the suite's folder, or under `~`, or absolute."""
    how: How
    state: str | None
    """A digest of the file, of the folder's names, or of the files that the module could be. None if it is absent."""
    arm: str | None = None
    """Set if it is the copy that this arm's `source` has."""
    made: bool = False
    """Whether the trials wrote it too."""


class Reads(Record):
    files: list[Read] = Field(default_factory=list)
    unsettled: list[str] = Field(default_factory=list)
    """Those that changed while the trials ran, so that no state stands for what they read."""
    left_out: int = 0
    """How many more there were than can be listed."""
    unwatched: list[str] = Field(default_factory=list)
    """The arms whose `command` ran no Python that could be watched."""
    not_from_source: dict[str, list[str]] = Field(default_factory=dict)
    """By arm, the present files that it read although its `source` has them otherwise."""

    def plus(self, earlier: "Reads") -> "Reads":
        """With what was read before an interruption."""
        files = sorted({*earlier.files, *self.files}, key=lambda read: (read.path, read.how, read.arm or ""))
        update = {
            "files": files,
            "unwatched": [name for name in self.unwatched if name in earlier.unwatched],
            "not_from_source": earlier.not_from_source | self.not_from_source,
        }
        return self.model_copy(update=update)

    def contents(self) -> dict[str, str | None]:
        """Of the files that any host would find under the same name."""
        opened = (read for read in self.files if read.how in ("read", "looked") and not read.arm and not read.made)
        return {read.path: unsealed(read.state) for read in opened if not read.path.startswith(("/", "~"))}


def unsealed(state: str | None) -> str | None:
    """A file with a credential has two digests: of the rest of its text, and of all of it under one machine's key."""
    return state and state.partition(SEAL)[0]
