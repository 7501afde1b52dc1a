"""Tells a random value from a name, a path or a placeholder."""

import re

_JUDGED_CHARS = 200
_PREFIX = re.compile(r"(?:[a-z]+[_-])+(?=.{20})")  # such as `django-insecure-`
_SEPARATOR = re.compile(r"[_./:-]")
_NAME_PART = re.compile(r"(?:[A-Z]?[a-z]{,12}|[A-Z]{,12})[0-9]*")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}")
_UNSPEAKABLE = re.compile(r"(?i)[^aeiouy]{4}|^[^aeiouy]+$|q[^u]|[jvxz][^aeiouyptc]")
_RUN = re.compile(r"[a-z]+|[A-Z]+|[0-9]+|[^\w./-]")


def looks_random(value: str) -> bool:
    """Tell whether a value is varied, changes often between kinds of character, and is not mostly words."""
    prefix = _PREFIX.match(value := value[:_JUDGED_CHARS])
    value = value[prefix.end() :] if prefix else value
    if all(map(_NAME_PART.fullmatch, _SEPARATOR.split(value))):
        return False
    is_varied = len(set(value)) >= min(len(value) // 2, 8) and 6 * len(_RUN.findall(value)) > len(value)
    in_words = sum(len(word) for word in _WORD.findall(value) if not _UNSPEAKABLE.search(word))
    return is_varied and in_words < (0.55 if any(map(str.isdigit, value)) else 0.3) * len(value)
