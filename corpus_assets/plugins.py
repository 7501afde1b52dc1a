"""A registry finds the readers, steps or outputs in their folders, so that a new one is one new file."""

import importlib
import pkgutil
from functools import cached_property
from typing import Generic, TypeVar

from corpus_assets.errors import CorpusError
from corpus_assets.settings import suggestion

Plugin = TypeVar("Plugin")


class Registry(Generic[Plugin]):
    """Maps each module's name in `packages` to the subclass of `base` that it defines. Modules load on first use.

    A module that defines no such class, or whose name starts with `_`, is a helper and is passed over.
    """

    def __init__(self, base: type[Plugin], noun: str, *packages: str) -> None:
        self._base, self._noun, self._packages = base, noun, packages

    @cached_property
    def _modules(self) -> dict[str, str]:
        return {
            module.name: f"{package}.{module.name}"
            for package in self._packages
            for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
            if not module.name.startswith("_")
        }

    @cached_property
    def names(self) -> list[str]:
        """Return the plug-ins' names, sorted. This imports their modules, to tell them from helpers."""
        return sorted(name for name in self._modules if self._classes_in(name))

    def __getitem__(self, name: str) -> type[Plugin]:
        """Return the plug-in class with this name, or raise a ValueError that suggests a known name."""
        if name not in self._modules:
            raise ValueError(
                f"there is no {self._noun} {name[:80]!r}; {suggestion(name, self.names, self._noun + 's')}"
            )
        classes, module, base = self._classes_in(name), self._modules[name], self._base.__name__
        if not classes:
            raise ValueError(
                f"there is no {self._noun} {name!r}: {module} defines no subclass of {base}; "
                f"define one there, or use another {self._noun}"
            )
        if len(classes) > 1:  # not a ValueError, which would be reported as a mistake in the recipe
            raise CorpusError(
                f"{module} defines several subclasses of {base} ({', '.join(cls.__name__ for cls in classes)}); "
                f"give each {self._noun} its own file, and put shared base classes in a file whose name starts with _"
            )
        return classes[0]

    def _classes_in(self, name: str) -> list[type[Plugin]]:
        """Import a module and return the distinct plug-in classes that it defines, leaving out imported ones."""
        module = importlib.import_module(self._modules[name])
        classes = dict.fromkeys(value for value in vars(module).values() if isinstance(value, type))
        return [cls for cls in classes if issubclass(cls, self._base) and cls.__module__ == module.__name__]
