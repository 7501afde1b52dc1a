"""Renders a Jupyter notebook as Markdown: its cells in order, with what they printed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from corpus_assets.extraction.marks import fenced
from corpus_assets.extraction.parser_process import ParseError

_LONGEST_OUTPUT = 10_000  # characters. A longer one is a log or a dump of data
_EMBEDDED_FILE = re.compile(r"(data:[\w.+-]+/[\w.+-]+;base64,)[A-Za-z0-9+/=]{100,}")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def notebook_text(data: bytes) -> str:
    """Return the text of a notebook in format 3 or 4."""
    try:
        notebook = json.loads(data)
        cells = notebook["cells"] if "cells" in notebook else _cells_of_version_3(notebook)
        language = _language(notebook.get("metadata") or {})
        return "\n\n".join(block for cell in cells for block in _blocks(cell, language))
    except ValueError as error:
        raise ParseError(f"it is not valid JSON ({error}); repair it or leave it out") from None
    except (KeyError, TypeError, AttributeError):
        raise ParseError("it is JSON, but not a Jupyter notebook; rename it or leave it out") from None


def _cells_of_version_3(notebook: dict[str, Any]) -> list[Any]:
    return [cell for sheet in notebook["worksheets"] for cell in sheet["cells"]]


def _language(metadata: dict[str, Any]) -> str:
    name = (metadata.get("language_info") or {}).get("name") or (metadata.get("kernelspec") or {}).get("language")
    return name.lower() if isinstance(name, str) and re.fullmatch(r"[\w+#-]+", name) else ""


def _text(lines: str | list[str] | None) -> str:
    """Join a text that is stored whole, or as lines that each have their line end."""
    return re.sub(r"\A\s*\n", "", "".join(lines or "").replace("\r\n", "\n")).rstrip("\n")


def _blocks(cell: dict[str, Any], language: str) -> Iterator[str]:
    kind, source = cell["cell_type"], _text(cell.get("source") or cell.get("input"))
    if source.strip():
        if kind == "code":
            yield fenced(source, language or cell.get("language", ""))
        elif kind == "heading":
            yield "#" * min(cell.get("level", 1), 6) + " " + source
        else:
            yield _EMBEDDED_FILE.sub(r"\1...", source)
    printed = "\n".join(filter(None, map(_output, cell.get("outputs") or [])))
    if printed.strip() and len(printed) <= _LONGEST_OUTPUT:
        yield fenced(printed, "output")


def _output(output: dict[str, Any]) -> str:
    """Return an output as a terminal shows it. A picture's text is only the name of its class."""
    forms = output.get("data") or output
    if any(form.startswith(("image/", "application/vnd.")) or form in ("png", "jpeg", "svg") for form in forms):
        return ""
    error = f"{output['ename']}: {output.get('evalue', '')}" if "ename" in output else ""
    text = _TERMINAL_CODE.sub("", _text(error or forms.get("text/plain") or forms.get("text")))
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
