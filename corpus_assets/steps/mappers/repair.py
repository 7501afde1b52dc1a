"""Defines the step `repair`, which fixes text that was decoded with the wrong encoding."""

from functools import cache

import pyarrow as pa

from corpus_assets.steps.protocol import Mapper
from corpus_assets.steps.text_masks import edit_each, matching, not_ascii


class Repair(Mapper):
    """Undoes mojibake, as `ftfy.fix_encoding` does."""

    def edit(self, texts: pa.Array) -> pa.Array:
        from ftfy import fix_encoding

        return edit_each(texts, matching(texts, not_ascii(texts), _mojibake_pattern()), fix_encoding)


@cache
def _mojibake_pattern() -> str:
    """Build a regular expression that matches possible mojibake.

    It matches a UTF-8 lead byte and what may follow it, as each code page that ftfy knows would show them.
    """
    from ftfy.chardata import CHARMAP_ENCODINGS

    def shown(values: bytes | range, encoding: str) -> str:
        return "".join(rf"\x{{{ord(character):x}}}" for character in bytes(values).decode(encoding, "ignore"))

    choices = [r"[\x{80}-\x{9f}]"]
    for encoding in CHARMAP_ENCODINGS:
        lead, rest = shown(range(0xC2, 0xF5), encoding), shown(range(0x80, 0xC0), encoding)
        # A continuation byte may have been lost as a question mark, or 0xA0 turned into a space.
        before_space = shown(b"\xc2\xc3\xc5\xce\xd0\xd9", encoding)
        choices += [rf"[{lead}] ?[{rest}?\x1a\x{{fffd}}]", f"[{before_space}] "]
    return "|".join(choices)
