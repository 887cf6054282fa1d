"""Counts every tensor operation of a replayed trial: those of its steps, its threads and its loader's workers."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack, _pop_mode, _push_mode
from torch.utils.data import DataLoader
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter

from fairstep.worker.inspection.census import does_no_work, is_made_of_others, is_product, product_flops
from fairstep.worker.inspection.leftovers import Leftovers
from fairstep.worker.inspection.streams import Streams, joined

Counts = dict[str, list[int]]
"""By operation: its calls, the elements of their tensors, and the FLOPs if it is a product."""
SCALARS, DRAWS = "(single numbers)", "(random numbers)"
_MATRIX_PRODUCTS = {"mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}
"""The place of the left operand. These are common enough to be worth a short way to their FLOPs."""
_HOUSEKEEPING = ("set_", "resize_", "_pin_memory", "is_pinned", "record_stream", "is_same_size", "sym_")


class _Kind(NamedTuple):
    name: str
    is_work: bool
    is_draw: bool
    is_product: bool
    is_made_of_others: bool


@cache
def _kind_of(func: Any) -> _Kind:
    name = func.overloadpacket.__name__
    is_work = not (does_no_work(func) or name.startswith(_HOUSEKEEPING) or torch.Tag.inplace_view in func.tags)
    # Attention and RNNs bear the tag too, for their dropout.
    is_draw = torch.Tag.nondeterministic_seeded in func.tags and not is_product(func)
    return _Kind(name, is_work, is_draw, is_product(func), is_made_of_others(func))


class Tally(TorchDispatchMode):
    """Operations on single numbers are counted under one name, and so are those that only draw random numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.streams = Streams()
        self.leftovers: Leftovers | None = None
        """Set while the workload is built."""
        self._counts: Counts = {}
        self._drawn_by_workers: dict[str, int] = {}

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kind, kwargs = _kind_of(func), kwargs or {}
        if kind.is_made_of_others:
            with self:
                return func.decompose(*args, **kwargs)
        if kind.is_draw and (generator := kwargs.get("generator")):
            self.streams.note_draw(generator)
        out = func(*args, **kwargs)
        if _is_a_transfer(kind.name, args, out):
            if self.leftovers:
                self.leftovers.note_transfer(args[0])
        elif kind.is_work:
            self._count(func, kind, args, kwargs, out)
            if self.leftovers:
                self.leftovers.note(kind.name, out)
        return out

    def take(self) -> Counts:
        counts, self._counts = self._counts, {}
        return counts

    def take_draws(self) -> dict[str, int]:
        drawn, self._drawn_by_workers = self._drawn_by_workers, {}
        return joined(self.streams.take(), drawn)

    @contextmanager
    def reaching_helpers(self) -> Iterator[None]:
        """Threads and loaders' workers that start in here are counted too."""
        make, fetch = DataLoader._get_iterator, _MultiProcessingDataLoaderIter._next_data

        def with_counting_workers(loader: Any) -> Any:
            if not loader.num_workers:
                return make(loader)
            worker = _Worker(loader.worker_init_fn, loader.collate_fn)
            with patch.object(loader, "worker_init_fn", worker.start), patch.object(loader, "collate_fn", worker.pack):
                return make(loader)

        def unpacked(iterator: Any) -> Any:
            packed = fetch(iterator)  # type: ignore[no-untyped-call]
            if not isinstance(packed, _Packed):
                return packed
            for name, counted in packed.counts.items():
                self._add(name, *counted)
            self._drawn_by_workers = joined(self._drawn_by_workers, packed.drawn)
            return packed.batch

        def enter_thread(*_: object) -> None:
            sys.setprofile(None)
            _push_mode(self)

        with ExitStack() as stack:
            stack.enter_context(patch.object(DataLoader, "_get_iterator", with_counting_workers))
            stack.enter_context(patch.object(_MultiProcessingDataLoaderIter, "_next_data", unpacked))
            stack.callback(threading.setprofile, threading.getprofile())
            threading.setprofile(enter_thread)
            yield

    def _count(self, func: Any, kind: _Kind, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> None:
        sizes = []
        for value in (*args, out):
            if isinstance(value, torch.Tensor):
                sizes.append(value.numel())
            elif isinstance(value, list | tuple):
                sizes += [part.numel() for part in value if isinstance(part, torch.Tensor)]
        flops = 0
        if (place := _MATRIX_PRODUCTS.get(kind.name)) is not None and args[place].layout == torch.strided:
            flops = 2 * out.numel() * args[place].shape[-1]
        elif kind.is_product:
            flops = product_flops(func, args, kwargs, out)
        if kind.is_draw and "dropout" not in kind.name:
            self._add(DRAWS, 1, sum(sizes), 0)
        else:
            self._add(kind.name if max(sizes, default=0) > 1 else SCALARS, 1, sum(sizes), flops)

    def _add(self, name: str, calls: int, elements: int, flops: int) -> None:
        counted = self._counts.setdefault(name, [0, 0, 0])
        counted[0] += calls
        counted[1] += elements
        counted[2] += flops


def _is_a_transfer(name: str, args: tuple[Any, ...], out: Any) -> bool:
    return name == "_to_copy" and args[0].device != out.device


class _Packed(NamedTuple):
    """A batch, with what a loader's worker did to make it."""

    batch: Any
    counts: Counts
    drawn: dict[str, int]


@dataclass
class _Worker:
    """It runs in a loader's worker, around the loader's own two functions."""

    own_start: Callable[[int], None] | None
    collate: Callable[[Any], Any]
    tally: Tally | None = None

    def start(self, number: int) -> None:
        for _ in _get_current_dispatch_mode_stack():  # A fork inherits them.
            _pop_mode()
        if self.own_start:
            self.own_start(number)
        self.tally = Tally()
        self.tally.streams.find_others()
        _push_mode(self.tally)

    def pack(self, samples: Any) -> _Packed:
        assert self.tally
        batch = self.collate(samples)
        return _Packed(batch, self.tally.take(), self.tally.take_draws())
