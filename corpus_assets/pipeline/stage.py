"""What a stage declares, and all that follows from it: its dependencies, its fingerprints and the settings it sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from corpus_assets.pipeline.declared_settings import declared_settings, restricted_to
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.fingerprint import CACHE_VERSION, fingerprint
from corpus_assets.settings import identifiers
from corpus_assets.stages.context import Context

if TYPE_CHECKING:
    from corpus_assets.pipeline.build import Build


class Outside(Enum):
    """What a stage reads from outside the build."""

    SOURCES = auto()
    SCREENS = auto()
    TOKENIZER = auto()
    EXCLUSIONS = auto()


@dataclass(frozen=True)
class ExampleFiles:
    """The files that the classifier of this name learns from, which also lie outside the build."""

    classifier: str


@dataclass(frozen=True, eq=False)
class Stage:
    """One stage of a build. Each field that takes a recipe gives its value for that recipe."""

    name: str
    function: Callable[[Context, "Build", set[int]], Any]  # makes what is missing, in the partitions that it is given
    version: int  # raise it when the same inputs and settings give another result
    reads: Callable[[Recipe], Sequence["Read"]]
    settings: Callable[[Recipe], Sequence[str]]  # the recipe's keys that it reads, such as `dedup` or `sources.repeat`
    code: Callable[[Recipe], Any] = lambda _: None  # the versions of the steps or formats that it runs
    used: Callable[[Recipe], object] = lambda _: True  # where it is not, the first stage that reads it does its work
    partitioned: bool = False
    by_content: bool = False  # later stages name their pieces by the content of its result, and not by its version

    def upstream(self, recipe: Recipe) -> list["Stage"]:
        """Return the stages that this one reads, directly or not, each once and after those that it reads."""
        found: dict[str, Stage] = {}
        for read in self.reads(recipe):
            if isinstance(read, Stage) and read.name not in found:
                found |= {stage.name: stage for stage in [*read.upstream(recipe), read]}
        return list(found.values())

    def dependencies(self, recipe: Recipe) -> list["Read"]:
        """Return what it reads, with each stage that the recipe skips replaced by what that one reads."""
        found: list[Read] = []
        for read in self.reads(recipe):
            found += read.dependencies(recipe) if isinstance(read, Stage) and not read.used(recipe) else [read]
        return found

    def code_version(self, recipe: Recipe) -> str:
        """Fingerprint this stage's own code and settings."""
        settings = declared_settings(recipe, self.settings(recipe))
        return fingerprint(CACHE_VERSION, self.name, self.version, self.code(recipe), settings)

    def lineage(self, recipe: Recipe) -> str:
        """Fingerprint the code and settings of this stage and of all before it."""
        return fingerprint([stage.code_version(recipe) for stage in [*self.upstream(recipe), self]])

    def context(self, whole: Context) -> Context:
        """Return the context that the stage runs in: it sees only the settings that its results are named by.

        A partitioned stage names each piece's result by that piece's own settings, so that an edit to one source
        leaves the others' results current. Its names therefore take only the stages' versions from here.
        """
        recipe = whole.recipe
        stages = [*self.upstream(recipe), self]
        visible = restricted_to(recipe, {key for stage in stages for key in stage.settings(recipe)})
        versions = {stage.name: stage.version for stage in stages if not stage.by_content}
        scope = fingerprint(versions) if self.partitioned else self.lineage(recipe)
        return replace(whole, recipe=visible, store=whole.store.within(scope))


Read = Stage | Outside | ExampleFiles


def step_stage_names(recipe: Recipe) -> list[str]:
    """Return the stage's name for each corpus step: `step_rank`, and `step_rank_2` for a second one of that name."""
    return identifiers(f"step_{step.name}" for step in recipe.corpus_steps)
