"""Follows a process's random generators, to show when two arms stop drawing the same numbers."""

import gc
import pickle
import random
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

Reading = Callable[[], int]


class Streams:
    def __init__(self) -> None:
        self._watched: dict[object, tuple[str, Reading, int]] = {}
        """For each generator: its library, how its state is read, and the last reading."""
        self._own_of_torch: dict[int, torch.Generator] = {}
        self._watch("torch", "torch", lambda: _of_torch(torch.default_generator))
        self._watch("numpy", "numpy", lambda: _digest(np.random.get_state()))
        self._watch("python", "python", lambda: hash(random.getstate()[1]))

    def note_draw(self, generator: Any) -> None:
        """From one of torch's that the workload has made. A loader makes a new one for each epoch."""
        self._own_of_torch[generator._cdata] = generator

    def watch_device(self, place: torch.device) -> None:
        if place.type != "cpu":
            module: Any = torch.get_device_module(place)
            self._watch(place, "torch", lambda: zlib.crc32(module.get_rng_state(place).numpy()))

    def find_others(self) -> None:
        """Those of numpy and Python that the workload has made for itself. torch's show when they are drawn from."""
        for thing in gc.get_objects():
            if type(thing) is np.random.Generator:
                self._watch(id(thing), "numpy", partial(lambda own: _digest(own.bit_generator.state), thing))
            elif type(thing) is np.random.RandomState and thing is not np.random.mtrand._rand:
                self._watch(id(thing), "numpy", partial(lambda own: _digest(own.get_state(legacy=False)), thing))
            elif type(thing) is random.Random and thing is not vars(random)["_inst"]:
                self._watch(id(thing), "python", partial(lambda own: hash(own.getstate()[1]), thing))

    def take(self) -> dict[str, int]:
        """By library, a digest of the generators that were drawn from since the last call."""
        drawn: dict[str, int] = {}
        with torch.utils._python_dispatch._disable_current_modes():
            for key, (library, read, before) in list(self._watched.items()):
                if (now := read()) != before:
                    self._watched[key] = library, read, now
                    drawn = joined(drawn, {library: now})
            while self._own_of_torch:
                drawn = joined(drawn, {"torch": _of_torch(self._own_of_torch.popitem()[1])})
        return drawn

    def states(self) -> dict[str, int]:
        """By library, a digest of its default generator, whether or not that was drawn from."""
        with torch.utils._python_dispatch._disable_current_modes():
            return {library: self._watched[library][1]() % 2**31 for library in ("torch", "numpy", "python")}

    def _watch(self, key: object, library: str, read: Reading) -> None:
        self._watched[key] = library, read, read()


def joined(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
    """No digest is zero, which stands for a step that drew nothing."""
    return one | {library: (one.get(library, 0) + digest) % 2**31 or 1 for library, digest in other.items()}


def _of_torch(generator: torch.Generator) -> int:
    return zlib.crc32(generator.get_state().numpy().tobytes())


def _digest(state: object) -> int:
    return zlib.crc32(pickle.dumps(state))
