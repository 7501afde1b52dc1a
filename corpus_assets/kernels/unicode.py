"""The Unicode tables that a build uses. They come from one pinned package, since Python's own vary with its version."""

import unicodedata2

UNICODE_VERSION: str = unicodedata2.unidata_version


def category(character: str) -> str:
    """The general category, such as `Lu`."""
    return unicodedata2.category(character)


def is_space(character: str) -> bool:
    """`str.isspace`, by these tables."""
    return category(character) == "Zs" or unicodedata2.bidirectional(character) in ("WS", "B", "S")


def changes_in_normalization(character: str) -> bool:
    """Whether the character has a decomposition, or is a mark that is put in order."""
    return bool(unicodedata2.combining(character) or unicodedata2.decomposition(character))


def normalize(form: str, text: str) -> str:
    return unicodedata2.normalize(form, text)
