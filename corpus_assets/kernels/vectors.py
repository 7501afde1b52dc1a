"""These kernels pool token vectors, sketch a text's words, and compare embeddings.

An embedding is a row of int8: SKETCH bytes of a MinHash of the text's words, and then its vector. Products of such
vectors are whole numbers, so a cosine is the same whatever the processor and the order of the sum.
"""

import numpy as np

from corpus_assets.kernels.compiler import kernel

SKETCH = 128
NO_TWIN = -1
_SYLLABLE_BYTES = 8
_RUN_BYTES = 12  # four characters of a script that takes three bytes for each


@kernel
def pool_tokens(
    ids: np.ndarray, offsets: np.ndarray, table: np.ndarray, weights: np.ndarray, damped: bool
) -> np.ndarray:
    """Sum each text's weighted token vectors. If `damped`, a token counts by the square root of its occurrences."""
    sums = np.zeros((len(offsets) - 1, table.shape[1]), np.float32)
    counts = np.zeros(len(table), np.int64)
    for row in range(len(sums)):
        tokens, total = ids[offsets[row] : offsets[row + 1]], sums[row]
        for token in tokens:
            counts[token] += 1
        for token in tokens:
            if counts[token] and weights[token]:
                weight = np.float32(weights[token] * (np.sqrt(counts[token]) if damped else counts[token]))
                vector = table[token]
                for column in range(len(total)):
                    total[column] += weight * np.float32(vector[column])
            counts[token] = 0
    return sums


@kernel
def _add_word(least: np.ndarray, word: np.ndarray, before: np.uint64) -> np.uint64:
    """Enter a word, whose predecessor has the hash `before`, among the least hashes. Return its own hash."""
    own, is_paired = np.uint64(0xCBF29CE484222325), False
    for byte in word:
        own = (own ^ np.uint64(byte | 32 if 65 <= byte <= 90 else byte)) * np.uint64(0x100000001B3)
        is_paired |= 48 <= byte <= 57 or (byte > 127 and len(word) <= _SYLLABLE_BYTES)
    hashed = own + before * np.uint64(0x9E3779B97F4A7C15) if is_paired else own
    hashed = (hashed ^ (hashed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    hashed = (hashed ^ (hashed >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    slot = hashed >> np.uint64(57)
    least[slot] = min(least[slot], hashed)
    return own


@kernel
def sketch_words(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return a one-permutation MinHash of each text's distinct words: a byte for each slot, or 0 if none fell there.

    ASCII case is ignored. The scripts from U+0800 on are often written without spaces, so there every run of four
    characters is a word. Any two long tables have the same numbers, and any two Vietnamese books the same syllables,
    so a word with a digit, and a short one beyond ASCII, counts together with the word before it.
    """
    sketches = np.zeros((len(offsets) - 1, SKETCH), np.uint8)
    least, empty = np.empty(SKETCH, np.uint64), np.uint64(0xFFFFFFFFFFFFFFFF)
    for row in range(len(sketches)):
        text = values[offsets[row] : offsets[row + 1]]
        least[:], before = empty, np.uint64(0)
        start = at = 0
        while at < len(text):
            byte = text[at]
            size = 1 if byte < 0xC0 else 2 if byte < 0xE0 else 3 if byte < 0xF0 else 4
            is_letter = 97 <= byte | 32 <= 122 or 48 <= byte <= 57 or byte == 95
            if not is_letter and (byte <= 0xC2 or byte == 0xE2):  # those two lead the punctuation beyond ASCII
                if at > start:
                    before = _add_word(least, text[start:at], before)
                start = at + size
            elif size > 2 and at + size - start > _RUN_BYTES:
                before = _add_word(least, text[start:at], before)
                start = at + size - _RUN_BYTES
            at += size
        if start < len(text):
            _add_word(least, text[start:], before)
        for slot in range(SKETCH):
            if least[slot] != empty:
                sketches[row, slot] = np.uint64(1) + least[slot] % np.uint64(255)
    return sketches


@kernel
def _dot(left: np.ndarray, right: np.ndarray) -> int:
    total = np.int32(0)
    for column in range(len(left)):
        total = np.int32(total + np.int32(left[column]) * np.int32(right[column]))
    return int(total)


@kernel
def _shared_words(left: np.ndarray, right: np.ndarray) -> float:
    """Estimate the Jaccard similarity of two embeddings' words."""
    same = filled = 0
    for slot in range(SKETCH):
        filled += (left[slot] | right[slot]) != 0
        same += (left[slot] == right[slot]) & (left[slot] != 0)
    return same / max(filled, 1)


@kernel
def compare_pairs(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosine and the estimated share of words of each row of `left` with that row of `right`."""
    cosines, shares = np.empty(len(left)), np.empty(len(left))
    for row in range(len(left)):
        first, second = left[row, SKETCH:], right[row, SKETCH:]
        cosines[row] = _dot(first, second) / np.sqrt(float(_dot(first, first)) * _dot(second, second))
        shares[row] = _shared_words(left[row], right[row])
    return cosines, shares


@kernel
def match_in_cells(
    embeddings: np.ndarray, edges: np.ndarray, fixed: np.ndarray, threshold: float, shared: float, reach: int
) -> np.ndarray:
    """Return for each row an earlier one of its cell that it matches and that has no twin itself, or NO_TWIN.

    A `fixed` row gets no twin. A row is compared with at most `reach` others, so a crowded cell costs linear time.
    """
    twins, leaders = np.full(len(embeddings), NO_TWIN, np.int32), np.empty(len(embeddings), np.int32)
    squares = np.empty(len(embeddings))
    for cell in range(len(edges) - 1):
        count = 0
        for row in range(edges[cell], edges[cell + 1]):
            vector = embeddings[row, SKETCH:]
            squares[row] = _dot(vector, vector)
            for leader in leaders[max(count - reach, 0) : 0 if fixed[row] else count]:
                cosine = _dot(vector, embeddings[leader, SKETCH:]) / np.sqrt(squares[row] * squares[leader])
                if cosine >= threshold and _shared_words(embeddings[row], embeddings[leader]) >= shared:
                    twins[row] = leader
                    break
            if twins[row] == NO_TWIN:
                leaders[count] = row
                count += 1
    return twins
