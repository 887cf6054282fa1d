"""How far an attempt has got. It is written after each round, so that an interrupted attempt can go on."""

import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pydantic import Field

from fairstep.files import file_digest, files_under
from fairstep.observations import Probe
from fairstep.records.model import TELEMETRY, UNFINISHED, Arm, ArmRecord, Method, Record, Sample
from fairstep.records.reads import Reads
from fairstep.records.trial import Trial, read_trial


class Learned(Record):
    """What an arm with a loop of its own has shown of itself."""

    device: str | None = None
    mode: str = "eager"
    bears_watching: bool = True
    length: int | None = None
    """The steps after which it ends, if it has been seen to."""
    probe: Probe | None = None

    def of(self, arm: Arm) -> Arm:
        """As it ran. A `device` that its suite names stays, for the audit to judge."""
        device = self.device if self.device and arm.script and arm.script.chooses_device else arm.device
        return arm.model_copy(update={"device": device, "mode": self.mode})


class Unfinished(Record):
    setting: str
    """A digest of the hardware and the software. It goes on only with the same."""
    started: str
    spent_s: float
    method: Method
    designs_done: list[str]
    overhead_s: float
    is_too_busy: bool = False
    dropped: list[ArmRecord]
    arms: list[Arm]
    """As they ran."""
    learned: dict[str, Learned] = Field(default={})
    reads: Reads
    samples: int
    checksums: dict[str, str]
    """Of its files but the telemetry, which later rounds add to."""


@dataclass(frozen=True)
class Resumed:
    folder: Path
    state: Unfinished
    trials: list[Trial]
    samples: list[Sample]


def read_unfinished(folder: Path) -> Resumed | None:
    """None if any of its finished rounds is damaged, as after a power cut."""
    try:
        state = Unfinished.model_validate_json((folder / UNFINISHED).read_bytes())
        present = {path.relative_to(folder).as_posix(): path for path in files_under(folder)}
        if any(name not in present or file_digest(present[name]) != digest for name, digest in state.checksums.items()):
            return None
        logs = (name for name in state.checksums if name.startswith("trials/") and name.endswith(".jsonl"))
        trials = [read_trial(name, present[name].read_bytes().splitlines(), state.method) for name in logs]
        lines = present[TELEMETRY].read_bytes().splitlines()[: state.samples] if state.samples else []
        samples = list(map(Sample.model_validate_json, lines))
    except (OSError, ValueError, KeyError):
        return None
    return Resumed(folder, state, trials, samples) if len(samples) == state.samples else None


def set_aside_the_rest(resumed: Resumed) -> None:
    """Moves what the unfinished round logged into a folder of its own, where it is kept and not read."""
    folder, state = resumed.folder, resumed.state
    aside = next(path for number in count(1) if not (path := folder / f"interrupted-{number}").exists())
    aside.mkdir()
    for path in list(files_under(folder)):
        name = path.relative_to(folder).as_posix()
        if name not in state.checksums and not name.startswith(("interrupted-", UNFINISHED, TELEMETRY)):
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, aside / name)
    if (folder / TELEMETRY).exists():
        lines = (folder / TELEMETRY).read_bytes().splitlines(keepends=True)
        (aside / TELEMETRY).write_bytes(b"".join(lines[state.samples :]))
        with (folder / TELEMETRY).open("r+b") as file:
            file.truncate(sum(map(len, lines[: state.samples])))
