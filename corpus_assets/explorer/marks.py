"""Splits a text into stretches to highlight: differences from another text, benchmark overlaps, and tokens."""

import itertools
import re
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from corpus_assets.kernels.lexer import token_spans
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.stages.clean.screen_index import ScreenIndex

MOST_CHARACTERS = 100_000  # of a text that a page shows or compares
_CONTEXT = 300  # characters that stay on either side of a mark
# difflib is quadratic, so it compares lines, then the clauses of those that differ, and then their words.
_UNITS = [re.compile(unit, re.DOTALL) for unit in (r".*?\n|.+", r".*?[.,;:!?>。，]|.+", r"\w+|\s+|.")]
_MOST_PAIRS = 100_000_000  # a stretch with more pairs of units is marked as a whole


class Stretch(NamedTuple):
    text: str
    marked: bool


class Difference(NamedTuple):
    before: str
    after: str


def differences(before: str, after: str) -> list[Difference]:
    """Diff two texts into alternating equal and unequal stretches, which together make up both texts."""
    found = [Difference(before, after)]
    for unit in _UNITS:
        found = [finer for stretch in found for finer in _refined(stretch, unit)]
    runs = (list(run) for _, run in itertools.groupby(found, lambda stretch: stretch.before == stretch.after))
    return [
        Difference("".join(stretch.before for stretch in run), "".join(stretch.after for stretch in run))
        for run in runs
    ]


def _refined(stretch: Difference, unit: re.Pattern[str]) -> list[Difference]:
    old, new = (unit.findall(text) if stretch.before != stretch.after else [] for text in stretch)
    if not 0 < len(old) * len(new) <= _MOST_PAIRS:
        return [stretch]
    opcodes = SequenceMatcher(" ".__eq__, old, new).get_opcodes()
    return [Difference("".join(old[a:b]), "".join(new[c:d])) for _, a, b, c, d in opcodes]


def shortened(text: str) -> tuple[str, int, str]:
    """Shorten a long unmarked stretch to its start, the number of characters left out, and its end."""
    if len(text) < 3 * _CONTEXT:
        return text, 0, ""
    return text[:_CONTEXT], len(text) - 2 * _CONTEXT, text[-_CONTEXT:]


def benchmark_words(text: str, screen: ScreenIndex) -> list[Stretch]:
    """Split `text` into stretches, marking the words that it shares with the benchmark item that it covers best."""
    searcher, edges = screen.searcher(), [0]
    matches = searcher.matches(Ragged.from_texts([text]))
    removes = screen.removes[screen.screens_of(matches.item)]
    for item in matches.best(removes if removes.any() else ~removes).item:
        starts, ends = token_spans(text)
        shared = np.append(0, np.cumsum(searcher.shared_characters(text, item)))
        letters = np.append(0, np.cumsum(list(map(str.isalpha, text))))
        # Numbers and punctuation do not end a mark, since they are not compared.
        is_shared = shared[ends] > shared[starts]
        compared = is_shared | (letters[ends] > letters[starts])
        steps = np.diff(is_shared[compared].astype(int), prepend=0, append=0)
        edges += np.stack([starts[compared][steps[:-1] > 0], ends[compared][steps[1:] < 0]], axis=1).ravel().tolist()
    pairs = enumerate(itertools.pairwise([*edges, len(text)]))
    return [Stretch(text[start:end], bool(number % 2)) for number, (start, end) in pairs]


def token_pieces(ids: list[int], tokenizer: Tokenizer | None) -> list[tuple[str, list[int]]]:
    """Decode token ids into pieces of text, each with its ids. Tokens that share a character form one piece."""
    if not tokenizer:
        return [(f"{id} ", [id]) for id in ids]
    stream, pieces, waiting = DecodeStream(skip_special_tokens=False), [], []
    for id in ids:
        waiting.append(id)
        if (text := stream.step(tokenizer, id)) is not None:
            pieces.append((text, waiting))
            waiting = []
    if waiting:
        pieces.append((tokenizer.decode(waiting, skip_special_tokens=False), waiting))
    return pieces
