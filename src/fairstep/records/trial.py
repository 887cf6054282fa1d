"""One trial's log: in memory, as it is written, and as it is read back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from fairstep.observations import Census, Inspection
from fairstep.records.blocks import Blocks, known
from fairstep.records.model import Block, Chore, Closed, Event, Method, Opened, Phase, Quality, Ready, Role, Score, Soak
from fairstep.records.plausible import check_blocks, checked
from fairstep.records.writing import AttemptWriter

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_WRITE_EVERY_S = 1.0


@dataclass(eq=False)
class Trial:
    opened: Opened
    file: str = ""
    """Relative to its run."""
    ready: Ready | None = None
    blocks: Sequence[Block] = field(default_factory=list)
    """A list while the trial runs, and `Blocks` once it is read back."""
    closed: Closed | None = None
    chores: list[Chore] = field(default_factory=list)
    soak: Soak | None = None
    census: Census | None = None
    inspection: Inspection | None = None
    """The last one."""
    opening: Inspection | None = None
    """The first one."""
    quality: Quality | None = None
    scores: list[Score] = field(default_factory=list)
    _packed: Blocks | None = field(default=None, init=False, repr=False)

    def add(self, event: Event) -> None:
        if isinstance(event, Block):
            assert isinstance(self.blocks, list)
            self.blocks.append(event)
        elif isinstance(event, Chore):
            self.chores.append(event)
        elif isinstance(event, Score):
            self.scores.append(event)
        else:
            setattr(self, event.event, event)
            if isinstance(event, Inspection):
                self.opening = self.opening or event

    @property
    def round(self) -> int:
        return self.opened.round

    @property
    def role(self) -> Role:
        assert self.opened.role
        return self.opened.role

    @property
    def finished(self) -> bool:
        return self.closed is not None and self.closed.error is None

    @property
    def is_timed(self) -> bool:
        """Whether it ran to its end in a timed round, and has steps that may be counted."""
        return self.role == "timed" and self.finished and self.ready is not None and self.items("timed") > 0

    def step_ns(self, *phases: Phase) -> list[int]:
        steps: list[int] = self.blocks_of(*phases).step_ns.tolist()
        return steps

    def losses(self, *phases: Phase) -> list[float | None]:
        return known(self.blocks_of(*phases).losses)

    def items(self, *phases: Phase) -> float:
        return float(self.blocks_of(*phases).items.sum())

    def seconds(self, *phases: Phase) -> float:
        return float(self.blocks_of(*phases).step_ns.sum()) / 1e9

    def startup_s(self) -> float:
        """From the launch to the end of the first step, with its parent's work and any later step that compiled."""
        assert self.ready
        return self.opened.parent_s + self.ready.wall_s + self.seconds("first", "compile")

    def blocks_of(self, *phases: Phase) -> Blocks:
        """No phases stands for all."""
        if isinstance(self.blocks, Blocks):
            return self.blocks.of(*phases)
        if self._packed is None or len(self._packed) != len(self.blocks):
            self._packed = Blocks.pack(self.blocks)
        return self._packed.of(*phases)


class TrialWriter:
    """Blocks are written in batches, since every pause between two of them costs precision."""

    def __init__(self, attempt: AttemptWriter, name: str, opened: Opened) -> None:
        self.trial = Trial(opened)
        self._attempt, self._name = attempt, name
        self._unwritten: list[Event] = []
        self._written_s = opened.t_s
        self.note(opened)

    def note(self, event: Event) -> None:
        self.trial.add(event)
        self._unwritten.append(event)
        if isinstance(event, Block):
            if event.t_s - self._written_s < _WRITE_EVERY_S:
                return
            self._written_s = event.t_s + sum(event.step_ns) / 1e9
        self._attempt.append(self._name, *self._unwritten)
        self._unwritten = []


def read_trial(name: str, lines: list[bytes], method: Method) -> Trial:
    events = map(_EVENT.validate_json, lines)
    if not isinstance(opened := next(events, None), Opened):
        raise ValueError("its first line is missing")
    trial = Trial(checked(opened), name)
    for event in events:
        if isinstance(event, Opened):
            raise ValueError("it holds more than one trial")
        trial.add(event if isinstance(event, Block) else checked(event))
    trial.blocks = trial.blocks_of()
    check_blocks(trial.blocks)
    if opened.role is None:
        trial.opened = opened.model_copy(update={"role": _unstated_role(trial, method), "seed": method.seed})
    return trial


def _unstated_role(trial: Trial, method: Method) -> Role:
    """Of a trial from a version that stored none. There, round 0 held all that came before the timed rounds."""
    if trial.round:
        return "timed" if trial.round <= method.rounds else "training"
    if trial.opened.rounded_as:
        return "rounding"
    if trial.opened.replayed:
        return "replay"
    return "sizing" if trial.blocks_of("first") else "check"
