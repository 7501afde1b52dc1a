"""These scanners find where JSON and CSV records end, without parsing them. `state` carries over between blocks."""

import numpy as np

from corpus_assets.kernels.compiler import kernel

_QUOTE, _BACKSLASH, _COMMA, _NEWLINE, _RETURN = (ord(character) for character in '"\\,\n\r')
_OPEN, _CLOSE = ord("{"), ord("}")  # with bit 5 set, square brackets equal these too
FIELD_START, PLAIN, QUOTED, AFTER_QUOTE = range(4)


@kernel
def json_array_cuts(block: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Return the positions of the outer JSON array's brackets and commas in a block of bytes.

    `state` is updated in place. It holds the depth, whether the scan is in a string, whether it follows a backslash,
    and the number of top-level values so far.
    """
    cuts = []
    depth, in_string, escaped = state[0], state[1], state[2]
    for at in range(len(block)):
        byte = block[at]
        if in_string:
            in_string = 1 if escaped or byte != _QUOTE else 0
            escaped = 1 if not escaped and byte == _BACKSLASH else 0
        elif byte == _QUOTE:
            in_string = 1
        elif byte | 32 == _OPEN:
            depth += 1
            if depth == 1:
                cuts.append(at)
                state[3] += 1  # counts the outermost values
        elif byte | 32 == _CLOSE:
            depth -= 1
            if depth == 0:
                cuts.append(at)
        elif byte == _COMMA and depth == 1:
            cuts.append(at)
    state[0], state[1], state[2] = depth, in_string, escaped
    return np.array(cuts, np.int64)


@kernel
def json_depths(values: np.ndarray, offsets: np.ndarray, limit: int) -> np.ndarray:
    """Return the nesting depth of each JSON text. Only depths above `limit` are exact."""
    depths = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(depths)):
        text = values[offsets[row] : offsets[row + 1]]
        brackets = 0
        for at in range(len(text)):
            brackets += text[at] | 32 == _OPEN
        if brackets <= limit:
            continue
        depth, in_string, escaped = 0, False, False
        for byte in text:
            if in_string:
                in_string, escaped = escaped or byte != _QUOTE, not escaped and byte == _BACKSLASH
            else:
                in_string = byte == _QUOTE
                depth += (byte | 32 == _OPEN) - (byte | 32 == _CLOSE)
                depths[row] = max(depths[row], depth)
    return depths


@kernel
def solid_rows(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that hold anything other than ASCII whitespace."""
    solid = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(solid)):
        for byte in values[offsets[row] : offsets[row + 1]]:
            if byte != 32 and not 9 <= byte <= 13:
                solid[row] = True
                break
    return solid


@kernel
def csv_cuts(block: np.ndarray, state: np.ndarray, delimiter: int, quoted: bool, padded: bool) -> np.ndarray:
    """Return the positions of the line ends outside quotes in a block of CSV. `state` is updated in place."""
    cuts = []
    mode = state[0]
    for at in range(len(block)):
        byte = block[at]
        if mode == QUOTED:
            mode = AFTER_QUOTE if byte == _QUOTE else QUOTED
        elif byte == _QUOTE and quoted and mode != PLAIN:
            mode = QUOTED
        elif byte in (_NEWLINE, _RETURN):
            cuts.append(at)
            mode = FIELD_START
        elif not (padded and mode == FIELD_START and byte == 32):
            mode = FIELD_START if byte == delimiter else PLAIN
    state[0] = mode
    return np.array(cuts, np.int64)
