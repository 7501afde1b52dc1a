"""Defines the corpus steps that work on stored features of each text, such as embeddings.

This is not a public interface. It is a subclass, so that its names cannot collide with the settings of a user's step.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from corpus_assets.steps.corpus_protocol import CorpusStep, Rows

if TYPE_CHECKING:
    from corpus_assets.runtime.runner import Runner
    from corpus_assets.runtime.store import Store

FEATURES = "_features"  # in each batch: a list of fixed size for each document
# In a result of `apply`: the `_row` of the survivor that a document is removed for, and how alike the two are.
TWIN, SIMILARITY = "_twin", "_similarity"


class Featurizer(Protocol):
    """Turns each text into a row of numbers, such as an embedding. The rows are kept in the work folder."""

    def identity(self) -> Any:
        """Return plain data that changes when the rows would. Steps whose featurizers agree in it share the rows."""

    def features(self, texts: pa.Array) -> np.ndarray:
        """Return a matrix with a row for each text, which depends on that text alone. A text may be empty."""

    @property
    def speed(self) -> float:
        """Estimate how many bytes of text it takes in a CPU second, for `corpus plan`."""


class Candidates(NamedTuple):
    """Holds the documents that a step sees, in the order in which `dedup.prefer` wants them to survive."""

    rows: np.ndarray  # their `_row`
    frozen: int  # this many at the start are frozen heldouts, which no step can remove
    features: Path  # a .npy file with a row for each
    store: "Store"  # for its scratch entries


def features_in(rows: Rows) -> np.ndarray:
    """View the column FEATURES as a matrix."""
    column = rows[FEATURES].combine_chunks() if isinstance(rows, pa.Table) else rows[FEATURES]
    return column.flatten().to_numpy().reshape(len(column), column.type.list_size)


class FeatureStep(CorpusStep):
    """A corpus step whose batches have features. It may learn from a sample, keep its decision, or name twins."""

    searches: ClassVar[bool] = False  # if set, `search` takes the place of `gather` and `decide`

    def featurizer(self) -> Featurizer:
        """Return what makes the column FEATURES of its batches."""
        raise NotImplementedError

    def sample_size(self) -> int | None:
        """Return how many documents `gather` gets, drawn by a hash of their uids. By default it gets all."""
        return None

    def search(self, candidates: Candidates, runner: "Runner") -> Rows:
        """Return the decision, after any number of rounds of work on the workers of `runner`."""
        raise NotImplementedError

    def min_similarity(self) -> float | None:
        """Return the least SIMILARITY of a removal, if it names twins. Verification checks that, and their fate."""
        return None

    def lasting_identity(self) -> Any:
        """Return plain data if the release is to keep the decision, which then cannot have `_row`.

        A refresh applies that decision, and gathers nothing, while this data stays the same. No takedown edits a
        decision, so it must hold no text of a document.
        """
        return None

    def warnings(self, counts: Mapping[str, int], documents: int) -> list[str]:
        """Return what a user should know of its `_count_` sums over this many documents."""
        return []

    def summarize(self, decision: pa.Table, counts: Mapping[str, int]) -> list[dict[str, str | int]]:
        """Return a small table about a lasting decision, which reports show in the place of the `_count_` sums."""
        return []
