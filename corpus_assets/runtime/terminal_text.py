"""Values as a terminal should show them."""

import re

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out the characters that would steer a terminal."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def labelled(label: str, text: str) -> str:
    """Indents every line of `text`, so that none can pass for a label."""
    return f"{label + ':':13} " + printable(text).replace("\n", "\n" + " " * 14)


def byte_size(count: float) -> str:
    power = min(max(len(f"{count:.0f}") - 1, 0) // 3, 5)
    return f"{count / 1000**power:.3g} {['B', 'kB', 'MB', 'GB', 'TB', 'PB'][power]}".replace("1e+03", "1000")
