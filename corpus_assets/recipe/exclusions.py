"""Reads the entries of a recipe's `exclude`, from its lists or from the files that it names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.settings import Whole


@dataclass(frozen=True)
class Exclusions:
    """Holds the sorted groups and uids to take down, and a fingerprint of both."""

    groups: pa.Array
    uids: np.ndarray
    digest: str

    @classmethod
    def none(cls) -> "Exclusions":
        return cls(pa.array([], pa.large_string()), np.empty(0, np.int64), "")

    def __bool__(self) -> bool:
        return bool(len(self.groups) or len(self.uids))

    @cached_property
    def entries(self) -> pa.Array:
        """Return a label for each group and then each uid, as a release records them."""
        groups = [f"group {name}" for name in self.groups.to_pylist()]
        return pa.array([*groups, *(f"uid {uid}" for uid in self.uids.tolist())], pa.string())


def read_exclusions(recipe: Recipe) -> Exclusions:
    """Collect the groups and uids that a recipe excludes. Raise CorpusError for a bad file or uid."""
    groups = sorted({name.strip() for name in _listed(recipe, "groups")} - {""})
    try:
        uids = sorted(set(TypeAdapter(list[Whole]).validate_python(_listed(recipe, "uids"))))
    except ValidationError as error:
        wrong = str(error.errors()[0]["input"])[:40]
        raise CorpusError(
            f"exclude.uids: {recipe.exclude.uids} has the line {wrong!r}, which is not a uid; correct it"
        ) from None
    # Converting a list imports pandas, which a build with nothing to do need not wait for.
    names = pa.array(groups, pa.large_string()) if groups else pa.nulls(0, pa.large_string())
    return Exclusions(names, np.array(uids, np.int64), fingerprint(groups, uids))


def _listed(recipe: Recipe, key: str) -> list[str]:
    """Return the entries of `exclude.<key>`: the list itself, or the non-blank lines of the file that it names."""
    given = getattr(recipe.exclude, key)
    if not isinstance(given, str):
        return list(map(str, given))
    try:
        return list(filter(None, map(str.strip, recipe.resolve(given).read_text("utf-8-sig").splitlines())))
    except OSError as error:
        raise CorpusError(
            f"exclude.{key}: cannot read the file {given} ({error.strerror}); for one entry, write [{given}]"
        ) from None
    except UnicodeError:
        raise CorpusError(f"exclude.{key}: {given} is not UTF-8 text; save it as UTF-8") from None
