"""What the checks find while they run, and the models of verification.json."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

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
    failures: list[tuple[str, str, str]] = field(default_factory=list)  # check, file, what is wrong
    covered: set[str] = field(default_factory=set)
    notes: list[tuple[str, str]] = field(default_factory=list)
    # A check, a part or split, what was summed, and a checksum. The files add theirs, and the provenance subtracts its.
    balances: list[tuple[str, str, str, int]] = field(default_factory=list)
    # A file, the sources that may hold some markers, and the uids of its documents that do hold one of those.
    marked: list[tuple[str, tuple[str, ...], np.ndarray]] = field(default_factory=list)

    def expect(self, holds: object, check: str, file: str, otherwise: str) -> bool:
        self.covered.add(check)
        if not holds and (check, file, otherwise) not in self.failures:
            self.failures.append((check, file, otherwise))
        return bool(holds)

    @contextmanager
    def reading(self, check: str, file: str) -> Iterator[None]:
        """Damage can break a reader in any way at all, and that fails the check too."""
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            self.expect(False, check, file, f"it cannot be read ({type(error).__name__}: {str(error)[:200]})")

    def add(self, other: "Findings") -> None:
        self.failures += [failure for failure in other.failures if failure not in self.failures]
        self.covered |= other.covered
        self.notes += other.notes
        self.balances += other.balances
        self.marked += other.marked
