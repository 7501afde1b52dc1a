"""A build's Unicode tables come from one pinned package, since Python's own vary with its version."""

import unicodedata2

UNICODE_VERSION: str = unicodedata2.unidata_version


def category(character: str) -> str:
    """Return the character's general category, such as `Lu`."""
    return unicodedata2.category(character)


def name(character: str) -> str:
    return unicodedata2.name(character)


def spaces() -> list[int]:
    """Return the code points that `str.isspace` accepts, according to the pinned tables. U+3000 is the last."""
    characters = map(chr, range(0x3001))
    return [ord(c) for c in characters if category(c) == "Zs" or unicodedata2.bidirectional(c) in ("WS", "B", "S")]


def changes_in_normalization(character: str) -> bool:
    """Tell whether normalization can change the character: it has a decomposition, or is a mark that gets reordered."""
    return bool(unicodedata2.combining(character) or unicodedata2.decomposition(character))


def normalize(form: str, text: str) -> str:
    return unicodedata2.normalize(form, text)


def combining_class(character: str) -> int:
    """Return the number by which normalization sorts adjacent marks, or 0 if it never moves the character."""
    return unicodedata2.combining(character)


def is_accent(character: str) -> bool:
    """Tell whether the character is a combining mark that attaches to a letter, as an accent does."""
    return bool(unicodedata2.combining(character))
