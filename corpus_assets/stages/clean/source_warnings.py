"""Merges the warnings that many sources give for the same cause into one."""

from collections.abc import Iterable
from typing import NamedTuple

_NAMED_SOURCES = 3


class SourceWarning(NamedTuple):
    """Holds a warning about one source. Warnings with the same `kind` have the same cause and remedy."""

    kind: str
    source: str
    text: str


def merged(warnings: Iterable[SourceWarning]) -> list[str]:
    """Return the warnings' texts. Where more than a few sources share a kind, the first warning stands for them all."""
    by_kind: dict[str, list[SourceWarning]] = {}
    for warning in warnings:
        by_kind.setdefault(warning.kind, []).append(warning)
    texts = []
    for alike in by_kind.values():
        others = list(dict.fromkeys(warning.source for warning in alike))[1:]
        if len(others) < _NAMED_SOURCES:
            texts += [warning.text for warning in alike]
            continue
        named = ", ".join(others[:_NAMED_SOURCES]) + (", ..." if len(others) > _NAMED_SOURCES else "")
        texts.append(f"{alike[0].text}. The same goes for {len(others):,} more sources ({named})")
    return texts
