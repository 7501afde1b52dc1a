"""Joins the lines of a paragraph, and decides whether a hyphen at a line's end belongs to the word."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property

from spellchecker import SpellChecker

from corpus_assets.extraction.pdf.segments import UNSPACED

_WORD = re.compile(r"[^\W\d_]+")
_COMPOUND = re.compile(r"(?<![^\W\d_])(?=([^\W\d_]+)[-‐]([^\W\d_]+))")
_BROKEN = re.compile(r"(?<![^\W\d_])([^\W\d_]+)[-‐]$")
_CONJUNCTIONS = {"and", "or", "und", "oder", "bzw", "sowie", "och", "og", "eller"}  # as in "pre- and post-war"
_AFFIXES = {"able", "ability", "less", "ness", "ship", "ally", "ties", "ted", "led", "red", "tic", "ions", "pre", "sub"}
_SOFT_HYPHEN = "\xad"


@cache
def _english() -> SpellChecker:
    return SpellChecker(language="en")


class LineJoiner:
    """Judges by how the document spells the word elsewhere, and then, if it is English, by a dictionary."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words, self._compounds = Counter[str](), Counter[tuple[str, str]]()
        for line in map(str.lower, lines):
            self._words.update(_WORD.findall(line))
            if "-" in line or "‐" in line:
                self._compounds.update(_COMPOUND.findall(line))

    def join(self, lines: list[str]) -> str:
        """Return the lines as one."""
        parts = lines[:1]
        for line in lines[1:]:
            parts[-1] = self._ending(parts[-1], line)
            parts.append(line)
        return "".join(parts).replace(_SOFT_HYPHEN, "")

    def _ending(self, line: str, following: str) -> str:
        """Return `line` as it stands before `following` in running text."""
        if (head := _BROKEN.search(line)) and (tail := _WORD.match(following)):
            is_chain = line[: head.start()].endswith("-") or following[tail.end() :].startswith("-")
            if tail[0] in _CONJUNCTIONS and not is_chain and not self._is_word((head[1] + tail[0]).lower()):
                return line + " "
            return line if self._is_compound(head[1], tail[0], is_chain) else line[:-1]
        breaks_within_word = re.search(r"\S[-‐–—\xad]$|\w/$|://\S*[/_=?&]$|https?:$", line)
        if following[0].islower() and re.search(r"(://|\bwww)\S*\.$", line):
            return line
        return line if breaks_within_word or UNSPACED.match(line[-1]) or UNSPACED.match(following) else line + " "

    def _is_compound(self, head: str, tail: str, is_chain: bool) -> bool:
        changes_case = (head[-1].isupper() or tail[0].isupper()) and not (head + tail).isupper()
        head, tail = head.lower(), tail.lower()
        if self._words[head + tail] or self._compounds[head, tail]:
            return self._compounds[head, tail] > self._words[head + tail]
        if changes_case or min(len(head), len(tail)) == 1:
            return True
        if self._is_word(head + tail):
            return False
        if not self._is_english:
            return is_chain
        return is_chain or all(len(part) > 2 and part not in _AFFIXES and self._is_word(part) for part in (head, tail))

    def _is_word(self, word: str) -> bool:
        return self._words[word] > 1 or (self._is_english and word in _english())

    @cached_property
    def _is_english(self) -> bool:
        common = self._words.most_common(100)
        return sum(count for word, count in common if word in _english()) > 0.7 * sum(count for _, count in common)
