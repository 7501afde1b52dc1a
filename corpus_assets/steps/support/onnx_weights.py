"""Lists the files in which an ONNX model keeps its weights.

The model is a protobuf message of up to 2 GB. Walking its mapped bytes skips the weights inside it without reading
them, where the `onnx` library would load them all.
"""

import mmap
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# For each message of onnx.proto, the numbers of the fields that can lead to a tensor, with their types.
_NESTED = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse tensor", 23: "sparse tensor"},
    "sparse tensor": {1: "tensor", 2: "tensor"},
    "tensor": {13: "external data"},
}
_KEY_FIELD, _VALUE_FIELD = 1, 2
_VARINT, _SIZED = 0, 2  # protobuf's wire types
_FIXED_BYTES = {1: 8, 5: 4}


def external_weights(model: Path) -> list[str]:
    """Return the sorted relative paths of an ONNX model's external weight files. Raise ValueError if it is damaged."""
    locations = set()
    with model.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        pending = [("model", slice(0, len(data)))]
        while pending:
            message, extent = pending.pop()
            fields = _sized_fields(data, extent)
            if message in _NESTED:
                pending += [(_NESTED[message][number], part) for number, part in fields if number in _NESTED[message]]
            elif (entry := {number: data[part] for number, part in fields}).get(_KEY_FIELD) == b"location":
                locations.add(PurePosixPath(entry.get(_VALUE_FIELD, b"").decode()))
    for location in locations:
        if location.is_absolute() or ".." in location.parts:
            raise ValueError(f"its weights {location} lie outside its folder")
    return sorted(map(str, locations))


def _sized_fields(data: mmap.mmap, extent: slice) -> Iterator[tuple[int, slice]]:
    """Yield the number and extent of each field of a message that holds bytes, a string or another message."""
    position = extent.start
    while position < extent.stop:
        tag, position = _varint(data, position)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            _, position = _varint(data, position)
        elif wire_type == _SIZED:
            size, start = _varint(data, position)
            position = start + size
            if position > extent.stop:
                raise ValueError("it is cut short, or is not an ONNX model")
            yield number, slice(start, position)
        elif wire_type in _FIXED_BYTES:
            position += _FIXED_BYTES[wire_type]
        else:
            raise ValueError("it is not an ONNX model")


def _varint(data: mmap.mmap, start: int) -> tuple[int, int]:
    """Decode the protobuf varint at `start`, and return it with the position after it."""
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError("it is cut short, or is not an ONNX model")
