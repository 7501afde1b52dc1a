"""Finds the readers, operators and outputs in their folders, so that a new one is one new file."""

import importlib
import pkgutil
from functools import cached_property
from typing import Generic, TypeVar

from corpus_assets.settings import suggestion

Plugin = TypeVar("Plugin")


class Registry(Generic[Plugin]):
    """Maps each module's name in `packages` to the subclass of `base` that it defines. Modules load on first use."""

    def __init__(self, base: type[Plugin], noun: str, *packages: str) -> None:
        self._base, self._noun, self._packages = base, noun, packages

    @cached_property
    def _modules(self) -> dict[str, str]:
        return {
            module.name: f"{package}.{module.name}"
            for package in self._packages
            for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
        }

    @property
    def names(self) -> list[str]:
        return sorted(self._modules)

    def __getitem__(self, name: str) -> type[Plugin]:
        """Raises ValueError, with the names that exist, for one that does not."""
        if name not in self._modules:
            raise ValueError(
                f"there is no {self._noun} {name[:80]!r}; {suggestion(name, self.names, self._noun + 's')}"
            )
        module = importlib.import_module(self._modules[name])
        (found,) = (
            value
            for value in vars(module).values()
            if isinstance(value, type) and issubclass(value, self._base) and value.__module__ == module.__name__
        )
        return found
