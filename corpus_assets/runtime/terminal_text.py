"""These functions format values for a terminal."""

import re

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape `text` to a single line, so that no name or value in a message can forge another message."""
    return printable_lines(text).replace("\n", "\\n")


def printable_lines(text: str) -> str:
    """Escape the control, bidirectional and surrogate characters that could disturb a terminal, except newlines."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def labelled(label: str, text: str) -> str:
    """Format `text` after a label, indenting each of its lines so that none can be mistaken for a label."""
    return f"{label + ':':13} " + printable_lines(text).replace("\n", "\n" + " " * 14)


def byte_size(count: float) -> str:
    """Format a number of bytes with three digits and a decimal unit, such as `1.5 GB`."""
    power = min(max(len(f"{count:.0f}") - 1, 0) // 3, 5)
    return f"{count / 1000**power:.3g} {['B', 'kB', 'MB', 'GB', 'TB', 'PB'][power]}".replace("1e+03", "1000")


def duration(seconds: float) -> str:
    """Format a time no more exactly than an estimate deserves, such as `40 s`, `12 min` or `2 h 5 min`."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{seconds / 86400:,.1f} days"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
