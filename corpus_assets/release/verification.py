"""Collects what the checks find while they run, and defines the models of verification.json."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from corpus_assets.errors import ResumableError
from corpus_assets.release.manifest import Record


class Failure(Record):
    file: str
    problem: str


class CheckResult(Record):
    promise: str
    passed: bool
    covered: bool  # false if the check does not apply to this release
    failures: list[Failure]
    notes: list[str]


class ShardResult(Record):
    file: str
    tokens: int
    passed: bool


class Verification(Record):
    passed: bool
    checks: dict[str, CheckResult]
    shards: list[ShardResult]


@dataclass
class Findings:
    """The failures, notes and partial sums that checks collect, which are merged across tasks."""

    failures: list[tuple[str, str, str]] = field(default_factory=list)  # check, file, what is wrong
    covered: set[str] = field(default_factory=set)
    notes: list[tuple[str, str]] = field(default_factory=list)
    # Check, part or split, what was summed, and checksum. Files add and the provenance subtracts, so each totals zero.
    balances: list[tuple[str, str, str, int]] = field(default_factory=list)
    # A file, the sources that may use certain markers, and the uids of the file's documents that hold those markers.
    marked: list[tuple[str, tuple[str, ...], np.ndarray]] = field(default_factory=list)

    def expect(self, holds: object, check: str, file: str, otherwise: str) -> bool:
        """Mark `check` as run, and record the failure `otherwise` unless `holds` is true. Return whether it is."""
        self.covered.add(check)
        if not holds and (check, file, otherwise) not in self.failures:
            self.failures.append((check, file, otherwise))
        return bool(holds)

    @contextmanager
    def reading(self, check: str, file: str) -> Iterator[None]:
        """Record any exception in the block as a failure of `check`, since damage can break a reader in any way."""
        try:
            yield
        except (MemoryError, ResumableError):  # which say nothing about the release
            raise
        except Exception as error:
            self.expect(False, check, file, f"it cannot be read ({type(error).__name__}: {str(error)[:200]})")

    def add(self, other: "Findings") -> None:
        """Merge another task's findings into these, without repeating failures."""
        self.failures += [failure for failure in other.failures if failure not in self.failures]
        self.covered |= other.covered
        self.notes += other.notes
        self.balances += other.balances
        self.marked += other.marked
