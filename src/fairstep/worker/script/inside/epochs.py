"""What a script's DataLoader shows: the rows of an epoch, and those that a step draws."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from torch.utils.data.dataloader import _BaseDataLoaderIter

from fairstep.worker.script.inside.step import Step


class Epochs:
    def __init__(self) -> None:
        self._sizes: tuple[int, int, int | None] | None = None
        """Of the last loader that gave a batch: its batches, its dataset's rows, and its rows in a batch."""
        next_batch = _BaseDataLoaderIter.__next__

        def noted(batches: Any) -> Any:
            self._sizes = None
            with contextlib.suppress(Exception):  # A stream has no length.
                sampler = batches._index_sampler
                self._sizes = len(sampler), len(batches._dataset), getattr(sampler, "batch_size", None)
            return next_batch(batches)

        self._patch = patch.object(_BaseDataLoaderIter, "__next__", noted)
        self._patch.start()

    def stop_watching(self) -> None:
        self._patch.stop()

    def rows(self, first: Step, ranks: int) -> float | None:
        """Over all ranks. None unless the model was given that loader's batch as it came."""
        if not (self._sizes and first.batches):
            return None
        batches, in_dataset, in_batch = self._sizes
        if not in_batch or first.batches[0].rows != min(in_batch, in_dataset):
            return None
        full = batches * in_batch * ranks
        return float(in_dataset if 0 <= full - in_dataset < in_batch * ranks else full)


@contextlib.contextmanager
def counting_rows() -> Iterator[list[int]]:
    """Those of each batch that a loader gives meanwhile, if it has a batch size. A last batch may really have fewer."""
    next_batch, drawn = _BaseDataLoaderIter.__next__, list[int]()

    def counted(batches: Any) -> Any:
        batch = next_batch(batches)
        drawn.append(getattr(batches._index_sampler, "batch_size", None) or 0)
        return batch

    with patch.object(_BaseDataLoaderIter, "__next__", counted):
        yield drawn
