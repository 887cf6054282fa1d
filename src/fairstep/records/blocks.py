"""A trial's blocks, by column. Real blocks have only a few steps, and a run may hold millions."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, get_args, overload

import numpy as np
from numpy.typing import NDArray

from fairstep.records.model import Block, GpuReading, Phase, Usage

Numbers = NDArray[Any]
"""Of int64 or float64."""
Mask = NDArray[np.bool_]
_PHASES: tuple[Phase, ...] = get_args(Phase)
_NUMBER_OF = {phase: number for number, phase in enumerate(_PHASES)}
_USAGE = {"steps": True, "seconds": False, "page_faults": False, "system_s": False, "updates": False}
"""Whether each is a whole number that is always known."""
_WAITS = ("waited_s", "queued_s", "main_queued_s", "stolen_s")
_DIVERGED = 1e150
"""A loss this large is taken for infinite, since its square or a sum of it would be."""
_ALL = slice(None)


class Column:
    """Numbers in as few bytes as hold them exactly. They come out as int64 or float64, so no sum overflows."""

    __slots__ = ("_kept", "_type")

    def __init__(self, values: Sequence[float | None] | Numbers, whole: bool = False) -> None:
        """None becomes NaN, and so cannot be among `whole` numbers."""
        self._type = np.int64 if whole else np.float64
        self._kept = _narrowed(np.array(values, self._type))

    def __getitem__(self, where: Mask | slice) -> Numbers:
        return self._kept[where].astype(self._type)


@dataclass(frozen=True, slots=True)
class _Columns:
    # With an entry for each step:
    step_ns: Column
    loss: Column
    items: Column
    # For each block:
    phase: np.typing.NDArray[np.uint8]
    size: Column
    t_s: Column
    threads: Column
    helpers: Column
    waits: dict[str, Column]
    has_loss: Mask
    has_usage: Mask
    paths: dict[str, Column]
    energy_j: dict[str, Column]
    # For each block that has a usage:
    usage: dict[str, Column]
    shape: Column
    shape_names: list[str | None]
    # By the place of the few blocks that have any:
    parts_ns: dict[int, dict[str, list[int]]]
    gpu: dict[int, list[GpuReading]]


class Blocks(Sequence[Block]):
    """Some or all of one trial's blocks. Ask for a column where one will do: each `Block` is made on demand."""

    __slots__ = ("_chosen", "_columns")

    def __init__(self, columns: _Columns, chosen: Mask | slice = _ALL) -> None:
        self._columns, self._chosen = columns, chosen

    @classmethod
    def pack(cls, blocks: Sequence[Block]) -> "Blocks":
        usages = [block.usage for block in blocks if block.usage]
        shapes = {shape: number for number, shape in enumerate(dict.fromkeys(usage.shapes for usage in usages))}
        paths = dict.fromkeys(chain.from_iterable(block.paths for block in blocks))
        meters = dict.fromkeys(chain.from_iterable(block.energy_j for block in blocks))
        columns = _Columns(
            step_ns=Column([ns for block in blocks for ns in block.step_ns], whole=True),
            loss=Column([loss for block in blocks for loss in block.loss or [0.0] * len(block.step_ns)]),
            items=Column([items for block in blocks for items in block.items]),
            phase=np.array([_NUMBER_OF[block.phase] for block in blocks], np.uint8),
            size=Column([len(block.step_ns) for block in blocks], whole=True),
            t_s=Column([block.t_s for block in blocks]),
            threads=Column([block.threads for block in blocks], whole=True),
            helpers=Column([block.helpers for block in blocks], whole=True),
            waits={name: Column([getattr(block, name) for block in blocks]) for name in _WAITS},
            has_loss=np.array([block.loss is not None for block in blocks], np.bool_),
            has_usage=np.array([block.usage is not None for block in blocks], np.bool_),
            paths={path: Column([block.paths.get(path, 0) for block in blocks], whole=True) for path in paths},
            energy_j={part: Column([block.energy_j.get(part) for block in blocks]) for part in meters},
            usage={name: Column([getattr(usage, name) for usage in usages], whole) for name, whole in _USAGE.items()},
            shape=Column([shapes[usage.shapes] for usage in usages], whole=True),
            shape_names=list(shapes),
            parts_ns={place: block.parts_ns for place, block in enumerate(blocks) if block.parts_ns is not None},
            gpu={place: block.gpu for place, block in enumerate(blocks) if block.gpu},
        )
        return cls(columns)

    def of(self, *phases: Phase) -> "Blocks":
        """No phases stands for all."""
        return Blocks(self._columns, self._mask() & self._are(phases)) if phases else self

    def are(self, *phases: Phase) -> Mask:
        return self._are(phases)[self._chosen]

    def relabelled(self, which: Mask, phase: Phase) -> "Blocks":
        labels = self._columns.phase.copy()
        labels[self._places()[which]] = _NUMBER_OF[phase]
        return Blocks(replace(self._columns, phase=labels), self._chosen)

    def with_waits(self, **seconds: Numbers) -> "Blocks":
        """By the name of their field, with an entry for each block."""
        waits = dict(self._columns.waits)
        for name, own in seconds.items():
            column = waits[name][_ALL]
            column[self._chosen] = own
            waits[name] = Column(column)
        return Blocks(replace(self._columns, waits=waits), self._chosen)

    def later_by(self, seconds: float) -> "Blocks":
        gpu = {
            place: [reading.model_copy(update={"t_s": reading.t_s + seconds}) for reading in readings]
            for place, readings in self._columns.gpu.items()
        }
        return Blocks(replace(self._columns, t_s=Column(self._columns.t_s[_ALL] + seconds), gpu=gpu), self._chosen)

    @property
    def step_ns(self) -> Numbers:
        return self._columns.step_ns[self._steps(self._chosen)]

    @property
    def losses(self) -> Numbers:
        """NaN stands for one that was not finite. Blocks that have no losses are passed over."""
        return finite_or_nan(self._columns.loss[self._steps(self._mask() & self._columns.has_loss)])

    @property
    def items(self) -> Numbers:
        return self._columns.items[self._steps(self._chosen)]

    @property
    def sizes(self) -> Numbers:
        """In steps."""
        return self._columns.size[self._chosen]

    @property
    def t_s(self) -> Numbers:
        return self._columns.t_s[self._chosen]

    @property
    def threads(self) -> Numbers:
        return self._columns.threads[self._chosen]

    @property
    def helpers(self) -> Numbers:
        return self._columns.helpers[self._chosen]

    @property
    def waited_s(self) -> Numbers:
        """NaN stands for None."""
        return self._columns.waits["waited_s"][self._chosen]

    @property
    def queued_s(self) -> Numbers:
        """NaN stands for None."""
        return self._columns.waits["queued_s"][self._chosen]

    @property
    def main_queued_s(self) -> Numbers:
        """NaN stands for None."""
        return self._columns.waits["main_queued_s"][self._chosen]

    @property
    def stolen_s(self) -> Numbers:
        """NaN stands for None."""
        return self._columns.waits["stolen_s"][self._chosen]

    @property
    def paths(self) -> Counter[str]:
        return +Counter({path: int(steps[self._chosen].sum()) for path, steps in self._columns.paths.items()})

    @property
    def gpu(self) -> list[GpuReading]:
        mask = self._mask()
        return [reading for place, readings in self._columns.gpu.items() if mask[place] for reading in readings]

    @property
    def parts_ns(self) -> list[dict[str, list[int]]]:
        mask = self._mask()
        return [parts for place, parts in self._columns.parts_ns.items() if mask[place]]

    def numbers(self) -> Iterator[tuple[str, Numbers]]:
        """The columns of floats, but for the losses, by the name of their field."""
        yield from (("items", self.items), ("t_s", self.t_s))
        yield from ((name, column[self._chosen]) for name, column in self._columns.waits.items())
        yield from (("energy_j", self.energy_j(part)) for part in self._columns.energy_j)
        yield from ((name, self.usage(name)) for name, whole in _USAGE.items() if not whole)

    def energy_j(self, part: str) -> Numbers:
        """NaN for a block in which it was not read."""
        column = self._columns.energy_j.get(part)
        return column[self._chosen] if column else np.full(len(self), np.nan)

    def usage(self, name: str) -> Numbers:
        """That number of each `Usage` that they hold. NaN stands for None."""
        return self._columns.usage[name][self._mask()[self._columns.has_usage]]

    def shapes(self) -> list[str | None]:
        """Of each block's last batch, where its usage has it."""
        columns = self._columns
        numbers = np.full(len(columns.phase), -1)
        numbers[columns.has_usage] = columns.shape[_ALL]
        return list(np.array([*columns.shape_names, None], object)[numbers[self._chosen]])

    def sums(self, of_steps: Numbers) -> Numbers:
        """For each block, from a number for each of their steps."""
        sizes = self.sizes
        return np.asarray(np.add.reduceat(of_steps, np.cumsum(sizes) - sizes))

    def __len__(self) -> int:
        return len(self._columns.phase[self._chosen])

    @overload
    def __getitem__(self, place: int) -> Block: ...
    @overload
    def __getitem__(self, place: slice) -> list[Block]: ...
    def __getitem__(self, place: int | slice) -> Block | list[Block]:
        chosen = np.zeros(len(self._columns.phase), np.bool_)
        chosen[self._places()[place]] = True
        blocks = list(Blocks(self._columns, chosen))
        return blocks[:: -1 if (place.step or 1) < 0 else 1] if isinstance(place, slice) else blocks[0]

    def __reversed__(self) -> Iterator[Block]:
        return reversed(list(self))

    def __iter__(self) -> Iterator[Block]:
        columns, chosen = self._columns, self._chosen
        step_ns, items = self.step_ns.tolist(), self.items.tolist()
        waits = {name: known(column[chosen]) for name, column in columns.waits.items()}
        losses = known(columns.loss[self._steps(chosen)])
        usages = zip(*(known(self.usage(name)) for name in _USAGE), strict=True)
        paths = {path: steps[chosen].tolist() for path, steps in columns.paths.items()}
        energy_j = {part: known(joules[chosen]) for part, joules in columns.energy_j.items()}
        each = (columns.phase, columns.size, columns.t_s, columns.threads, columns.helpers, columns.has_usage)
        rows = zip(self._places().tolist(), self.shapes(), *(column[chosen].tolist() for column in each), strict=True)
        end = 0
        for row, (place, shapes, phase, size, t_s, threads, helpers, has_usage) in enumerate(rows):
            steps, end = slice(end, end + size), end + size
            yield Block.model_construct(
                event="block",
                phase=_PHASES[phase],
                t_s=t_s,
                threads=threads,
                helpers=helpers,
                step_ns=step_ns[steps],
                parts_ns=columns.parts_ns.get(place),
                loss=losses[steps] if columns.has_loss[place] else None,
                items=items[steps],
                paths={path: counts[row] for path, counts in paths.items() if counts[row]},
                energy_j={part: joules[row] for part, joules in energy_j.items() if joules[row] is not None},
                gpu=columns.gpu.get(place, []),
                usage=Usage(**dict(zip(_USAGE, next(usages), strict=True)), shapes=shapes) if has_usage else None,
                **{name: seconds[row] for name, seconds in waits.items()},
            )

    def _are(self, phases: Sequence[Phase]) -> Mask:
        return np.array([phase in phases for phase in _PHASES])[self._columns.phase]

    def _mask(self) -> Mask:
        return np.ones(len(self._columns.phase), np.bool_) if isinstance(self._chosen, slice) else self._chosen

    def _places(self) -> Numbers:
        return np.flatnonzero(self._mask())

    def _steps(self, blocks: Mask | slice) -> Mask | slice:
        return blocks if isinstance(blocks, slice) else np.repeat(blocks, self._columns.size[_ALL])


def finite_or_nan(losses: Numbers) -> Numbers:
    return np.where(abs(losses) < _DIVERGED, losses, np.nan)


def known(values: Numbers) -> list[Any]:
    """As a list, with None for NaN and infinity."""
    listed: list[Any] = values.tolist()
    return listed if np.isfinite(values).all() else [value if math.isfinite(value) else None for value in listed]


def joined(parts: Iterable[Numbers]) -> Numbers:
    """End to end. There may be none."""
    return np.concatenate([np.empty(0, np.int64), *parts])


def _narrowed(values: Numbers) -> Numbers:
    if not len(values):
        return values
    least, most = values.min(), values.max()
    if least == most or np.isnan(values).all():
        return np.broadcast_to(least, len(values))
    if values.dtype == np.int64:
        return values.astype(np.min_scalar_type(most)) if least >= 0 else values
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values
