"""Gives torch the threads that its arm asks for."""

import os

import torch


def start_threads() -> None:
    """The first parallel operation starts the compute threads and binds them, the main thread too."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    # MKL caps the count at the cores that it finds, and may find too few where it is given only some CPUs.
    if asked.isdecimal() and "MKL_NUM_THREADS" not in os.environ and torch.get_num_threads() < int(asked):
        torch.set_num_threads(int(asked))
    torch.ones(1 << 17).sum()
