"""Keeps and reads a step's loss, at the least cost to the next step."""

from typing import Any

import torch

_SMALL_BYTES = 512
"""The least that CUDA's allocator hands out."""


def kept(loss: Any) -> Any:
    """A loss that holds neither its graph nor a buffer. The scalar of `mse_loss` owns all the unreduced errors."""
    if isinstance(loss, list):
        return list(map(kept, loss))
    if not isinstance(loss, torch.Tensor):
        return loss
    # A copy costs a launch, so it is made only where it frees something.
    return loss.detach().clone() if loss.untyped_storage().nbytes() > _SMALL_BYTES else loss.detach()


def number(loss: Any) -> float:
    try:
        value = loss.tolist()  # It disturbs the next step less than item(), which goes through the dispatcher.
    except AttributeError:
        if loss is None:
            raise TypeError("Workload.step must return the loss") from None
        return float(loss)
    return value if type(value) is float else float(loss.item())


def mean_loss(losses: Any) -> float:
    return sum(map(number, losses)) / len(losses)
