"""Reading gzip files, against the standard library."""

import gzip
import io
import random

import pytest

from corpus_assets.readers.content import DECOMPRESSION_ERRORS, ExpansionLimit, FileContent, StoredBytes


def content_of(stored):
    return FileContent("a.gz", StoredBytes(io.BytesIO(stored), len(stored), True), ExpansionLimit(0, 1), "gzip")


def read_or_none(stream):
    try:
        return stream.read()
    except DECOMPRESSION_ERRORS:
        return None


@pytest.mark.parametrize("damage", ["none", "cut", "flipped bit", "trailing bytes"])
def test_a_file_is_read_or_refused_as_the_standard_library_does(damage):
    rng = random.Random(damage)
    for _ in range(100):
        stored = bytearray()
        for _ in range(rng.randint(1, 3)):
            text = rng.randbytes(rng.choice([0, 300, 20_000])).hex().encode()
            stored += gzip.compress(text, rng.randrange(10), mtime=0) + bytes(rng.choice([0, 0, 3]))
        if damage == "cut":
            del stored[rng.randrange(2, len(stored)) :]
        elif damage == "flipped bit":
            stored[rng.randrange(len(stored))] ^= 1 << rng.randrange(8)
        elif damage == "trailing bytes":
            stored += rng.randbytes(rng.randint(1, 30))
        expected = read_or_none(gzip.GzipFile(fileobj=io.BytesIO(stored)))
        assert read_or_none(content_of(bytes(stored)).open_bytes()) == expected


def test_the_stored_bytes_that_were_read_follow_the_text_closely():
    content = content_of(gzip.compress(random.Random(0).randbytes(2_000_000), 1))
    content.open_bytes().read(100_000)
    assert 100_000 <= content.stored.bytes_read < 250_000
