"""Splits a text into stretches to highlight: differences from another text, and tokens."""

import itertools
import os
import re
from collections.abc import Callable
from difflib import SequenceMatcher
from typing import NamedTuple

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from corpus_assets.kernels import unicode
from corpus_assets.kernels.lexer import token_spans

MOST_CHARACTERS = 100_000  # of a text that a page shows or compares
_CONTEXT = 300  # characters that stay on either side of a mark
_LINES, _CLAUSES = (re.compile(unit, re.DOTALL) for unit in (r".*?\n|.+", r".*?[.,;:!?>。，،]|.+"))
_MOST_PAIRS = 100_000_000  # a stretch with more pairs of units is marked as a whole


class Difference(NamedTuple):
    before: str
    after: str


def differences(before: str, after: str) -> list[Difference]:
    """Diff two texts into alternating equal and unequal stretches, which together make up both texts."""
    found = [Difference(before, after)]
    # difflib is quadratic, so it compares lines, then the clauses of those that differ, and then their words.
    for split in (_LINES.findall, _CLAUSES.findall, _words):
        found = [finer for stretch in found for finer in _refined(stretch, split)]
    runs = (list(run) for _, run in itertools.groupby(found, lambda stretch: stretch.before == stretch.after))
    return [
        Difference("".join(stretch.before for stretch in run), "".join(stretch.after for stretch in run))
        for run in runs
    ]


class Comparison(NamedTuple):
    stretches: list[Difference]
    is_cut: bool  # whether the ends of the texts were left out


def compare_texts(before: str, after: str) -> Comparison:
    """Diff two texts for a page, over at most `MOST_CHARACTERS` from the line of their first difference."""
    common = os.path.commonprefix([before, after])
    start = len(common) if before == after else max(common.rfind("\n") + 1, len(common) - MOST_CHARACTERS // 2)
    found = differences(before[start : start + MOST_CHARACTERS], after[start : start + MOST_CHARACTERS])
    same = before[:start] + (found.pop(0).before if found[0].before == found[0].after else "")
    return Comparison([Difference(same, same), *found], max(len(before), len(after)) > start + MOST_CHARACTERS)


def _words(text: str) -> list[str]:
    """Split a text into the tokens that dedup compares and the spaces between them.

    A combining mark stays inside its word, since on its own it has no width to highlight.
    """

    def inside_word(edge: int) -> bool:
        last, following = unicode.category(text[edge - 1])[0], unicode.category(text[edge])[0]
        return following == "M" or (last, following) == ("M", "L")

    edges = sorted({edge for edges in token_spans(text) for edge in edges.tolist()} - {0, len(text)})
    cuts = [0, *itertools.filterfalse(inside_word, edges), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(cuts) if start < end]


def _refined(stretch: Difference, split: Callable[[str], list[str]]) -> list[Difference]:
    old, new = (split(text) if stretch.before != stretch.after else [] for text in stretch)
    if not 0 < len(old) * len(new) <= _MOST_PAIRS:
        return [stretch]
    opcodes = SequenceMatcher(" ".__eq__, old, new).get_opcodes()
    return [Difference("".join(old[a:b]), "".join(new[c:d])) for _, a, b, c, d in opcodes]


def shortened(text: str) -> tuple[str, int, str]:
    """Shorten a long unmarked stretch to its start, the number of characters left out, and its end."""
    if len(text) < 3 * _CONTEXT:
        return text, 0, ""
    return text[:_CONTEXT], len(text) - 2 * _CONTEXT, text[-_CONTEXT:]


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
