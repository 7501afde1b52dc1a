"""Turns a searched phrase into a pattern that finds it however a document spaces, quotes or composes it."""

import itertools
import re

from corpus_assets.kernels import unicode
from corpus_assets.kernels.lexer import token_spans

# The patterns spell out their characters, since Arrow's RE2 and Python's `re` must both read them.
_SPACES = "".join(map(chr, unicode.spaces()))
# Control characters, the soft hyphen, and the marks of zero width and of direction.
_INVISIBLE = "\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_UNSEEN, _GAP = f"[{_INVISIBLE}]*", f"[{_SPACES}{_INVISIBLE}]"
_ALIKE = [
    "'`\xb4\u02bb\u02bc\u2018\u2019\u201b\u2032",
    '"\xab\xbb\u201c\u201d\u201e',
    "-\u2010\u2011\u2012\u2013\u2014\u2212",
]
_ESCAPE = re.compile(r"\\(?:r|x[0-9a-f]{2}|u20[0-9a-f]{2})")  # how a page spells a character that would not show


def phrase_pattern(phrase: str) -> str:
    """Return a regular expression for `phrase`, to be matched in any case. It is empty if the phrase is blank.

    A preview's ellipses and spelled-out characters may be part of the phrase.
    """
    phrase = phrase.strip().removeprefix("… ").removesuffix(" …")
    readings = [phrase, _ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), phrase)]
    readings = [re.sub(f"[{_INVISIBLE}]", "", reading.replace("\u200b", " ")).strip() for reading in readings]
    # A document may be in no normal form, so the phrase is also matched as it was given.
    readings += [unicode.normalize("NFC", reading) for reading in readings]
    return "|".join(filter(None, map(_pattern, dict.fromkeys(readings))))


def _pattern(phrase: str) -> str:
    tokens = list(zip(*token_spans(phrase), strict=True))
    parts = [_UNSEEN.join(map(_character, phrase[start:end])) for start, end in tokens]
    for number, ((_, end), (start, _)) in enumerate(itertools.pairwise(tokens)):
        # Only two words need a space between them. Wrapped lines and decoded tokens put one beside any other token.
        between_words = len(token_spans(phrase[end - 1] + phrase[start])[0]) == 1
        parts[number] += _GAP + ("+" if between_words else "*")
    return "".join(parts)


def _character(character: str) -> str:
    """Return a pattern for a character, its typographic variants, and its decomposed form."""
    forms = next((list(alike) for alike in _ALIKE if character in alike), [character])
    forms += [unicode.normalize(form, character) for form in ("NFD", "NFKC") if len(forms) == 1]
    escaped = ["".join(f"\\{part}" if part in r"\.+*?()|[]{}^$" else part for part in form) for form in forms]
    return f"(?:{'|'.join(dict.fromkeys(escaped))})"
