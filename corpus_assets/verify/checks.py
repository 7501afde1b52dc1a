"""The checks, and what each of them promises."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

CHECKS = {
    "checksums": "SHA256SUMS lists every other file, and each matches",
    "structure": "Indexes, headers and schemas are well formed and agree with the manifest",
    "framing": "Each document has its end token, and any start token, in place",
    "id_range": "Every id lies inside the vocabulary",
    "control_ids": "No control id occurs inside a document",
    "token_content": "Each document's ids are the ones that its text was encoded to",
    "uid_union": "Each output holds exactly the documents of the provenance, each in its split",
    "accounting": "Each input record is kept or removed, once, and the manifest's counts are right",
    "duplicates": "No two kept documents share a text, and each near duplicate names a survivor at the threshold",
    "families": "No family or group crosses splits",
    "tokenizer": "The tokenizer is the recorded one, and its sample lies in train",
    "budget": "The token budget is met exactly",
    "shards": "Train shards are not empty, and are as even as their documents allow",
    "continuity": "Frozen heldouts have the token files that they had in the previous release",
    "loader": "Ranks own separate shards, get equal numbers of samples, and resume exactly",
}


@dataclass
class Findings:
    failures: list[tuple[str, str, str]] = field(default_factory=list)  # check, file, what is wrong
    covered: set[str] = field(default_factory=set)
    notes: list[tuple[str, str]] = field(default_factory=list)
    # Checksums of token content, by output and part or split. The files add theirs, and the provenance subtracts its.
    balances: list[tuple[str, int]] = field(default_factory=list)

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
        self.failures += other.failures
        self.covered |= other.covered
        self.notes += other.notes
        self.balances += other.balances
