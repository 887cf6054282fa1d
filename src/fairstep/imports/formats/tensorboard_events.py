"""TensorBoard's event files. In a note or a refusal, a line is a record."""

import struct
from collections.abc import Iterator
from typing import Any

from fairstep import limits
from fairstep.imports import trackers
from fairstep.imports.found import Found, require_few
from fairstep.imports.log import Log

NAME = "TensorBoard events"
ORDER = -1  # It is not text, which the others would try to read it as.
_HEAD, _TAIL = struct.Struct("<QI"), struct.Struct("<I")
"""A record's length and that length's checksum; and after its data, their checksum."""
_PACKED = {4: "<f", 8: "<d"}


def read(log: Log) -> list[Found] | None:
    with log.file.open("rb") as file:
        head = file.read(_HEAD.size)
    if len(head) < _HEAD.size or any(head[3:8]):  # No text has so many zeros, and no first record is so long.
        return None
    from google.protobuf.message import DecodeError
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    if masked_crc32c(head[:8]) != _HEAD.unpack(head)[1]:
        return None
    points = []
    for number, (data, checksum) in enumerate(_records(log.file.read_bytes()), 1):
        require_few(number, limits.IMPORT_LINES, "records")
        try:
            event = Event.FromString(data)
        except DecodeError:
            raise ValueError(f"record {number} is damaged.") from None
        scalars = [(value.tag, scalar) for value in event.summary.value if (scalar := _scalar(value)) is not None]
        if scalars and masked_crc32c(data) != checksum:
            raise ValueError(f"record {number} is damaged.")
        step, clock = str(event.step), repr(event.wall_time)
        points += [trackers.Point(number, "", tag, step, clock, repr(scalar)) for tag, scalar in scalars]
    return trackers.read_points(points, log.flags, "wall_time", "s")


def _records(content: bytes) -> Iterator[tuple[bytes, int]]:
    """The last is left out if it is cut short, as in the file of a run that is still going."""
    start = _HEAD.size
    while start <= len(content):
        end = start + _HEAD.unpack_from(content, start - _HEAD.size)[0]
        if end + _TAIL.size > len(content):
            return
        yield content[start:end], _TAIL.unpack_from(content, end)[0]
        start = end + _TAIL.size + _HEAD.size


def _scalar(value: Any) -> float | None:
    """TensorFlow 2 writes one as a tensor with no dimensions."""
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    if tensor.tensor_shape.dim:
        return None
    if form := _PACKED.get(len(tensor.tensor_content)):
        return float(struct.unpack(form, tensor.tensor_content)[0])
    return next(map(float, [*tensor.float_val, *tensor.double_val]), None)
