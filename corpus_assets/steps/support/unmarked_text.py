"""Hides from the quality filters the marks that extraction added. Their thresholds were set on text without any."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.extraction.media_types import EXTRACTED, MEDIA_TYPE
from corpus_assets.steps.protocol import TEXT

_FORMULA = r"\$\$?[^\s$][^$\n]*[\\^_{=][^$\n]*\$\$?|\$\$?[\\{][^$\n]*\$\$?"
_MARKS = {
    r"(?m)^ *(?:```+\w*|\|(?: --- \|)+)$": "",
    r"(?m)^ *(?:(?:#{1,6}|>|-|[0-9]+\.|\|) +)+|(?: +\|)+$": "",
    r" \|(?: +\|)* ": " ",
    _FORMULA: "x",
    r"~~|[\^_]\(([^()\n]*)\)|\^": r"\1",
    r"\n\s*\n": "\n",
}
_DOLLARS = re.compile(r"\$[^\s$][^$\n\ufdd1]*+\$")  # in linear time, which Python's engine would not give _FORMULA
_FENCED = re.compile(r"(?ms)^(```+)\w*\n.*?(?:^\1$|\Z)")
# Unicode keeps these code points for such use, and out of text.
_STAND_INS = {"{": "\ufdd0", "\n": "\ufdd1", "[": "\ufdd2"}


def unmarked_text(batch: pa.RecordBatch) -> pa.Array:
    """Return the texts, with the extracted ones as plain lines, and each of their formulas as one letter."""

    def unmarked(texts: pa.Array) -> pa.Array:
        for pattern, replacement in _MARKS.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        return texts

    return _edit_extracted(batch, batch[TEXT], unmarked)


def shielded_text(batch: pa.RecordBatch) -> pa.Array:
    """Return the texts for C4's rules, with placeholders that protect formulas and code until `unshielded`.

    An extracted formula has no brace that would pass for code. A block of code is one line without citations, so that
    it stays or goes whole.
    """

    def hiding(characters: str) -> Callable[[re.Match[str]], str]:
        table = str.maketrans({character: _STAND_INS[character] for character in characters})
        return lambda match: match[0].translate(table)

    def shielded(texts: pa.Array) -> pa.Array:
        in_code, in_formula = hiding("\n["), hiding("{[")
        edited = (_DOLLARS.sub(in_formula, _FENCED.sub(in_code, text)) for text in texts.to_pylist())
        return pa.array(edited, texts.type)

    return _edit_extracted(batch, batch[TEXT], shielded, holding=r"```|\$")


def unshielded(batch: pa.RecordBatch, texts: pa.Array) -> pa.Array:
    """Restore the characters that `shielded_text` replaced with placeholders."""

    def restored(shielded: pa.Array) -> pa.Array:
        for character, stand_in in _STAND_INS.items():
            shielded = pc.replace_substring(shielded, stand_in, character)
        return shielded

    return _edit_extracted(batch, texts, restored, holding="|".join(_STAND_INS.values()))


def _edit_extracted(
    batch: pa.RecordBatch, texts: pa.Array, edit: Callable[[pa.Array], pa.Array], holding: str = ""
) -> pa.Array:
    if MEDIA_TYPE not in batch.schema.names:
        return texts
    chosen = pc.and_(pc.equal(batch[MEDIA_TYPE], EXTRACTED), pc.match_substring_regex(texts, holding)).fill_null(False)
    return pc.replace_with_mask(texts, chosen, edit(texts.filter(chosen))) if chosen.true_count else texts
