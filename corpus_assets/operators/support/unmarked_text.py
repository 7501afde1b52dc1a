"""Hides from the quality filters the marks that extraction added. Their thresholds were set on text without any."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.extraction.media_types import EXTRACTED, MEDIA_TYPE
from corpus_assets.operators.protocol import TEXT

_FORMULA = r"\$\$?[^\s$][^$\n]*[\\^_{=][^$\n]*\$\$?|\$\$?[\\{][^$\n]*\$\$?"
_MARKS = {
    r"(?m)^ *(?:```+\w*|\|(?: --- \|)+)$": "",
    r"(?m)^ *(?:(?:#{1,6}|>|-|[0-9]+\.|\|) +)+|(?: +\|)+$": "",
    r" \|(?: +\|)* ": " ",
    _FORMULA: "x",
    r"~~|[\^_]\(([^()\n]*)\)|\^": r"\1",
    r"\n\s*\n": "\n",
}
_DOLLARS = re.compile(r"\$[^\s$][^$\n]*+\$")  # in linear time, which Python's engine would not give _FORMULA
_HIDDEN_BRACE = "\ufdd0"  # a code point that Unicode keeps for such use, and out of text


def unmarked_text(batch: pa.RecordBatch) -> pa.Array:
    """Return the texts, with the extracted ones as plain lines, and each of their formulas as one letter."""

    def unmarked(texts: pa.Array) -> pa.Array:
        for pattern, replacement in _MARKS.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        return texts

    return _edit_extracted(batch, batch[TEXT], unmarked)


def hide_formula_braces(batch: pa.RecordBatch) -> pa.Array:
    """Return the texts without the opening braces of extracted formulas, which C4 would take for code."""

    def hidden(texts: pa.Array) -> pa.Array:
        edited = (_DOLLARS.sub(lambda tex: tex[0].replace("{", _HIDDEN_BRACE), text) for text in texts.to_pylist())
        return pa.array(edited, texts.type)

    return _edit_extracted(batch, batch[TEXT], hidden, holding="{")


def restore_formula_braces(batch: pa.RecordBatch, texts: pa.Array) -> pa.Array:
    return _edit_extracted(batch, texts, lambda some: pc.replace_substring(some, _HIDDEN_BRACE, "{"), _HIDDEN_BRACE)


def _edit_extracted(
    batch: pa.RecordBatch, texts: pa.Array, edit: Callable[[pa.Array], pa.Array], holding: str = ""
) -> pa.Array:
    if MEDIA_TYPE not in batch.schema.names:
        return texts
    chosen = pc.and_(pc.equal(batch[MEDIA_TYPE], EXTRACTED), pc.match_substring(texts, holding)).fill_null(False)
    return pc.replace_with_mask(texts, chosen, edit(texts.filter(chosen))) if chosen.true_count else texts
