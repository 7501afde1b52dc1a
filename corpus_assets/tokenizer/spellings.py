"""Quoting tells the markers that the build inserts from the same characters in a user's text.

In a source with markers, a control token's spelling is a marker. Wherever the user's text spells one, `QUOTE` is put
before it, and the encoder takes that out again. So nearly every text reads just as its template renders it.
"""

import re
from collections.abc import Iterable
from functools import cache

QUOTE = "\ufdd0"  # a noncharacter, which Unicode sets aside for a program's internal use


class Spellings:
    """Quotes the spellings of these control tokens in a user's text, and splits a text at the unquoted ones."""

    def __init__(self, tokens: Iterable[str]) -> None:
        tokens = sorted(tokens, key=len, reverse=True)  # as in tokenizers, the longest that fits is taken
        self._longest = len(tokens[0])
        self._beginnings = {token[:end] for token in tokens for end in range(1, len(token))}
        self._opening = re.compile("|".join({re.escape(token[0]) for token in tokens}))
        choices = "|".join(map(re.escape, tokens))
        self._any = re.compile(f"{QUOTE}|{choices}")
        self._before_any = re.compile(f"(?={QUOTE}|{choices})")
        self._parts = re.compile(f"({QUOTE}.|{choices})", re.DOTALL)

    def quoted(self, words: str) -> str:
        """Quote a user's text, so that it holds no marker and nothing appended to it can complete one."""
        if self._any.search(words):
            words = self._before_any.sub(QUOTE, words)
        end = len(words.rstrip())  # many templates trim
        for match in reversed(list(self._opening.finditer(words, max(end - self._longest, 0), end))):
            at = match.start()
            before = words[:at]
            is_quoted = (len(before) - len(before.rstrip(QUOTE))) % 2
            if not is_quoted and words[at:end].replace(QUOTE, "") in self._beginnings:
                words, end = before + QUOTE + words[at:], end + 1
        return words

    def split(self, text: str) -> tuple[list[str], list[str]]:
        """Split a text at its markers. Return the unquoted stretches of plain text, and the markers between them."""
        parts = self._parts.split(text)
        if QUOTE not in text:
            return parts[::2], parts[1::2]
        stretches, markers = [[parts[0]]], []
        for found, after in zip(parts[1::2], parts[2::2], strict=True):
            if found[0] == QUOTE:
                stretches[-1] += [found[1], after]
            else:
                markers.append(found)
                stretches.append([after])
        return list(map("".join, stretches)), markers


def quoted_start(text: str, count: int) -> str:
    """Return the start of a quoted text that has `count` characters once it is unquoted."""
    for quoted in re.finditer(f"{QUOTE}.", text, re.DOTALL):
        if quoted.start() >= count:
            break
        count += 1
    return text[:count]


@cache
def spellings_of(tokens: tuple[str, ...]) -> Spellings:
    return Spellings(tokens)
