"""Gathers real text from this machine: installed Python code, its documented functions, and package descriptions."""

import ast
import importlib.metadata
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

from corpus_assets.runtime.fingerprint import stable_number

Row = dict[str, str]
_CODE_BYTES = 20_000_000
_BYTES_PER_PACKAGE = 150_000
_LARGEST_FILE = 60_000


def code_files() -> Iterator[Row]:
    """Yield a few Python files from each of many installed packages, so that there are families of every size."""
    packages = {}
    for root in dict.fromkeys(Path(sysconfig.get_path(name)) for name in ("purelib", "stdlib")):
        for top in root.iterdir():
            if top.name not in ("site-packages", "dist-packages", "__pycache__") and (
                top.is_dir() or top.suffix == ".py"
            ):
                packages[top.name.removesuffix(".py")] = top
    total = 0
    for name in sorted(packages, key=stable_number):
        top, size = packages[name], 0
        for file in sorted(top.rglob("*.py")) if top.is_dir() else [top]:
            if size < _BYTES_PER_PACKAGE and file.is_file() and file.stat().st_size <= _LARGEST_FILE:
                content = file.read_text("utf-8", "replace")
                size += len(content)
                yield {"package": name, "path": file.relative_to(top.parent).as_posix(), "content": content}
        if (total := total + size) > _CODE_BYTES:
            return


def documented_functions(files: list[Row]) -> Iterator[Row]:
    """Yield up to three documented functions from each file, as a task with its solution."""
    for file in files:
        if "\ndef " not in (source := file["content"]):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(source).body
        except (SyntaxError, ValueError):
            continue
        documented = [node for node in body if isinstance(node, ast.FunctionDef) and ast.get_docstring(node)]
        for node in documented[:3]:
            solution = "\n".join(source.split("\n")[node.lineno - 1 : node.end_lineno])
            task = str(ast.get_docstring(node)).encode("utf-8", "replace").decode()
            yield {"content": f"Write {node.name}. {task}\n\n{solution}", "solution": solution, "raw_content": source}


def descriptions() -> Iterator[Row]:
    """Yield Python's help topics and the descriptions of the installed packages."""
    from pydoc_data.topics import topics

    for topic, text in sorted(topics.items()):
        yield {"project": f"python/{topic}", "text": text}
    found = {
        distribution.name: (distribution.read_text("METADATA") or "").partition("\n\n")[2]
        for distribution in importlib.metadata.distributions()
        if distribution.name
    }
    for name, text in sorted(found.items()):
        yield {"project": name, "text": text}
