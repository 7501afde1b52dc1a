"""Imports a user's module from beside the recipe, and notices when its code changes."""

import ast
import importlib
import sys
import threading
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.files import sha256_of
from corpus_assets.runtime.fingerprint import fingerprint

_IMPORTING = threading.Lock()  # a Dask worker may have several threads


def _source_of(module: str, search: list[str]) -> Path | None:
    """Find a module's file without running any of the user's code."""
    spec = None
    for part in module.split("."):
        importlib.invalidate_caches()
        if (spec := PathFinder.find_spec(part, search)) is None:
            return None
        search = list(spec.submodule_search_locations or [])
    return Path(spec.origin) if spec and spec.origin else None


def _own_modules(module: str, base: Path) -> dict[str, Path]:
    """Find the files of a module and, recursively, of its imports from the recipe's folder or its own package."""
    found: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        same_package = name.partition(".")[0] == module.partition(".")[0]
        search = [str(base), *sys.path] if same_package else [str(base)]
        if name in found or not (file := _source_of(name, search)):
            continue
        found[name] = file
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        waiting += filter(None, [name.rpartition(".")[0]])
        try:
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
        except (SyntaxError, ValueError):
            continue  # importing it will say what is wrong
        for node in nodes:
            if isinstance(node, ast.Import):
                waiting += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                anchor = package.rsplit(".", node.level - 1)[0] if node.level else ""
                origin = ".".join(filter(None, [anchor, node.module]))
                waiting += [f"{origin}.{alias.name}" for alias in node.names] + [origin]
    return found


def code_digest(name: str, base: Path, key: str) -> str:
    """Hash the source of the module `name` and of the user's modules that it imports. Errors name `key`."""
    if not (modules := _own_modules(name, base)):
        _import(name, base, "", key)  # an editable install has a finder of its own
        modules = {name: Path(sys.modules[name].__file__ or "")}
    return fingerprint({module: sha256_of(file) for module, file in modules.items()})


@lru_cache(maxsize=128)
def _import(module: str, base: Path, digest: str, key: str) -> Any:
    """Import a user's module anew for each `digest`, since a worker may outlive an edit to it."""
    for name in _own_modules(module, base):
        sys.modules.pop(name, None)
    sys.path.insert(0, str(base))
    # Cached bytecode can hide an edit that was made within the same second.
    wrote, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise CorpusError(
            f"{key}: cannot import {module} ({type(error).__name__}: {error}); put it beside the recipe or install it"
        ) from None
    finally:
        sys.dont_write_bytecode = wrote
        sys.path.remove(str(base))


def imported(module: str, name: str, base: Path, digest: str, key: str) -> Any:
    """Return the function or class `name` from a user's module, as it was when its `code_digest` was `digest`."""
    with _IMPORTING:
        found = getattr(_import(module, base, digest, key), name, None)
    if found is None:
        raise CorpusError(f"{key}: {module} has no function {name}, nor a class of that name; correct the name")
    return found
