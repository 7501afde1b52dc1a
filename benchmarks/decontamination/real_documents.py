"""Gathers distinct real documents from the files on a machine."""

import gzip
import html
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

_LEAST_CHARS, _MOST_CHARS = 200, 200_000


def gather(paths: list[Path], count: int, seed: int) -> list[dict[str, str]]:
    """Return a seeded sample of the documents under `paths`, each with its `kind`, `file` and `text`."""
    found = {}
    for file in (file for path in paths for file in ([path] if path.is_file() else sorted(path.rglob("*")))):
        if file.is_file() and not file.is_symlink():
            for kind, text in _documents(file):
                if _LEAST_CHARS <= len(text) <= _MOST_CHARS:
                    found[text] = {"kind": kind, "file": str(file), "text": text}
    return random.Random(seed).sample(list(found.values()), min(count, len(found)))


def _documents(file: Path) -> Iterator[tuple[str, str]]:
    if file.name.endswith(".jsonl.zst"):
        yield from (("web page", json.loads(line)["main_text"]) for line in pa.input_stream(file).read().splitlines())
    elif file.suffix == ".py":
        yield "Python file", (text := file.read_text(errors="replace"))
        yield from (("docstring", found) for found in re.findall(r'(?s):\n\s+r?"""(.*?)"""', text))
    elif file.suffix == ".html":
        tags = r"(?s)<(script|style).*?</\1>|<[^>]*>"
        yield "manual", html.unescape(re.sub(tags, "", file.read_text(errors="replace")))
    elif file.suffix in (".pod", ".rst", ".md") or file.name == "copyright":
        yield "manual", file.read_text(errors="replace")
    elif file.suffix == ".gz" and "doc" in file.parts:
        if b"\0" not in (content := gzip.decompress(file.read_bytes())):
            yield "manual", content.decode(errors="replace")
    elif file.parent.name == "fortunes" and not file.suffix:
        yield from (("quotation", text) for text in file.read_text(errors="replace").split("\n%\n"))
