"""The defaults that a worker records of a workload's function."""

import enum
import functools
import json
from pathlib import Path

import torch

from fairstep.worker.training.defaults import defaults_of

Method = enum.Enum("Method", ["full", "lora"])


def build(needed, batch=2, rate=1e-3, sizes=(8, 16), *, method=Method.full, dtype=torch.bfloat16, **more):
    pass


def test_each_default_is_recorded_as_a_reader_would_write_it():
    expected = {"batch": 2, "rate": 0.001, "sizes": [8, 16], "method": "full", "dtype": "torch.bfloat16"}
    assert defaults_of(build) == expected
    assert defaults_of(functools.partial(build, 1, batch=4))["batch"] == 4


def test_any_default_can_be_stored_and_none_is_cut_short():
    awkward = {"a": float("inf"), "b": torch.optim.SGD, "c": torch.ones(3), "d": "secret" * 99, "e": Path("data")}
    stored = json.dumps(defaults_of(functools.partial(lambda a, b, c, d, e: None, **awkward)), allow_nan=False)
    assert json.loads(stored) == {"a": "inf", "b": "SGD", "c": "<Tensor>", "d": "<str>", "e": "data"}
