"""Reads real text, and finds in it anything that might be an address or a secret.

The patterns are far looser than the steps' own and share no code with them, so that they also find what a step misses.
"""

import gzip
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from selectolax.lexbor import LexborHTMLParser

_MAX_FILE_BYTES = 2_000_000
_CHARS_BEFORE, _CHARS_AFTER = 300, 2000  # a long token goes on past its candidate
_NAME = r"(?i:passw|passph|_pass|pwd|secret|token|key|credential|auth(?!or\b|ors))"
# Each has its value in the last group that took part.
_PATTERNS = {
    "e-mail addresses": r"(?<=\w)(@(?:[\w-]{1,63}\.)+[^\W\d_]{2}[\w-]{0,61})",
    "IP addresses": (
        r"(?<![0-9])([0-9]{1,3}(?:\.[0-9]{1,3}){3})(?![0-9])|(?<![0-9a-fA-F])([23][0-9a-fA-F]{3}(?::[0-9a-fA-F]{0,4}){2,7})"
    ),
    "secrets": (
        r"://[^\s/@:]{0,64}:([^\s/]{1,128})@\w"
        r"|PRIVATE KEY[A-Z ]{0,6}-----\W{0,20}n?([A-Za-z0-9+/]{16})"
        r"|(?:Bearer|Basic) ([\w+/.=-]{12,200})"
        rf"|{_NAME}\w{{0,20}}\\?[\"']?\]? ?[:=]>? ?\\?[\"']?(?=[^\s\"'&<,;]{{0,40}}[0-9])([^\s\"'&<,;\\]{{8,200}})"
        r"|\b((?:AKIA|ASIA|AIza|eyJ|gh[pousr]_|xox.-|[sr]k[_-]|hf_)(?=[\w-]{0,40}[0-9])[\w-]{16,200})"
    ),
}
KINDS = tuple(_PATTERNS)


class Candidate(NamedTuple):
    kind: str
    source: str
    before: str
    value: str
    after: str

    @property
    def name(self) -> str:
        """Give what tells this candidate from others: its value, with the user name if it is an e-mail address."""
        user = re.split(r"[^\w.+-]", self.before)[-1] if self.kind == KINDS[0] else ""
        return user + self.value

    @property
    def digest(self) -> str:
        """Name the value in its context, without giving either away."""
        return hashlib.sha256((self.before[-40:] + self.value + self.after[:40]).encode()).hexdigest()[:10]


def documents(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the source and text of each document in a folder, or in JSON Lines of pages with the field `html`."""
    if path.is_file():
        for line in pa.input_stream(path).read().splitlines():
            html = json.loads(line)["html"]
            yield "pages' text", _visible_text(html)
            yield "pages' markup", html
        return
    for file in sorted(path.rglob("*")):
        if file.is_symlink() or not file.is_file() or file.suffix in (".pyc", ".so"):
            continue
        with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as stream:
            try:
                data = stream.read(_MAX_FILE_BYTES + 1)
                text = data.decode()
            except (UnicodeDecodeError, OSError, EOFError):
                continue
        if len(data) <= _MAX_FILE_BYTES and "\0" not in text:
            yield path.name, _visible_text(text) if file.suffix == ".html" else text


def _visible_text(html: str) -> str:
    page = LexborHTMLParser(html)
    page.strip_tags(["script", "style", "template"])
    for block in page.css("p, div, li, td, th, dt, dd, br, pre, h1, h2, h3, h4, h5, h6"):
        block.insert_before("\n")
        block.insert_after("\n")
    return page.body.text() if page.body else ""


def candidates(source: str, text: str) -> Iterator[Candidate]:
    """Yield each match of each loose pattern, with the text around it."""
    for kind, pattern in _PATTERNS.items():
        for match in re.finditer(pattern, text):
            start, end = match.span(match.lastindex or 0)
            before, after = text[max(start - _CHARS_BEFORE, 0) : start], text[end : end + _CHARS_AFTER]
            yield Candidate(kind, source, before, text[start:end], after)
