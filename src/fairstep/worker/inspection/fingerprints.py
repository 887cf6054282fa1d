"""Short descriptions of tensors, by which two arms can be shown to have had the same ones."""

import hashlib
import math
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from fairstep.observations import Fingerprint
from fairstep.worker.structure import leaves

_SAMPLED = 1 << 16
_MOST_SHAPES = 4


def sample_of(tensor: torch.Tensor, size: int = _SAMPLED) -> torch.Tensor:
    """An odd stride, or it would keep to a few columns."""
    flat = _dense(tensor).reshape(-1)
    return flat[:: len(flat) // size | 1]


def checksum(tensor: torch.Tensor) -> int:
    """Of a sample, and the same on every device."""
    return zlib.crc32(_bytes(sample_of(tensor)))


def arrays_in(batch: Any) -> list[torch.Tensor]:
    numeric = (
        torch.from_numpy(leaf.astype(np.float32))
        if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "fiub"
        else leaf
        for leaf in leaves(batch)
    )
    return [leaf for leaf in numeric if isinstance(leaf, torch.Tensor) and not leaf.is_nested]


def shapes_of(batch: Any) -> str:
    arrays = (leaf for leaf in leaves(batch) if isinstance(leaf, torch.Tensor | np.ndarray))
    shapes = [array.shape for array in arrays if not getattr(array, "is_nested", False)]
    shown = ["×".join(map(str, shape)) or "1" for shape in shapes[:_MOST_SHAPES]]
    if len(shapes) > _MOST_SHAPES:
        shown.append(f"and {len(shapes) - _MOST_SHAPES} more")
    return ", ".join(shown)


def fingerprint(value: Any) -> Fingerprint:
    """The digest shows that tensors are identical. The signature hardly moves if they differ only by rounding."""
    tensors, whole = arrays_in(value), hashlib.sha256()
    for tensor in tensors:
        whole.update(_bytes(_dense(tensor)))
    elements = sum(tensor.numel() for tensor in tensors)
    return Fingerprint(
        shapes=shapes_of(tensors), elements=elements, sha256=whole.hexdigest(), signature=_signature(tensors)
    )


def _signature(tensors: Iterable[torch.Tensor]) -> float:
    """Each tensor adds about ±1, whatever its size and scale."""
    total = 0.0
    for place, tensor in enumerate(tensors):
        values = np.nan_to_num(sample_of(tensor).cpu().double().numpy(), posinf=0, neginf=0)
        if norm := float(np.sqrt((values**2).sum())):
            total += float((values * np.sin(np.arange(1.0, len(values) + 1) ** 2 + place)).sum()) / norm + math.log(
                norm
            )
    return total


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.layout != torch.strided:
        tensor = tensor.coalesce().values() if tensor.is_sparse else tensor.values()
    if tensor.is_quantized:
        tensor = tensor.int_repr()
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _bytes(tensor: torch.Tensor) -> Any:
    flat = tensor.cpu().reshape(-1)
    return torch.empty(len(flat), dtype=flat.dtype).copy_(flat).view(torch.uint8).numpy()
