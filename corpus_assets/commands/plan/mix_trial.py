"""Plans a recipe's phases on a sample of its inputs, or on all of them if they are small, in a temporary folder."""

import tempfile
from typing import NamedTuple, TypeVar

from corpus_assets.errors import CorpusError, ResumableError
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.recipe.mix import Mix
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.pilot import pilot_of
from corpus_assets.recipe.where.conditions import parse_expression
from corpus_assets.release.manifest import PhaseEntry
from corpus_assets.runtime.progress import Observer
from corpus_assets.stages.context import Context
from corpus_assets.stages.mix.shortfall import Shortfall
from corpus_assets.stages.mix.strata import rule_of

AnyMix = TypeVar("AnyMix", bound=Mix)
TRIAL_BYTES = 32_000_000
MARGIN = 1.3  # a request this far beyond an estimate is a mistake, not bad luck in the sample


class MixTrial(NamedTuple):
    """Holds the mix that a build would give or, where a stratum falls short, the mix that the recipe asks for."""

    phases: list[PhaseEntry]
    share: float | None  # of the inputs that it was planned on, unless that is all of them
    problem: str | None = None
    is_certain: bool = True  # whether the problem will stop the build


def try_mix(build: Build) -> MixTrial:
    """Run the stages up to the plan of the phases, and scale what they find up to the whole corpus."""
    recipe, seen = build.recipe, [source.seen_share for source in build.inputs.sources]
    size = sum(piece.size / seen[piece.code] for piece in build.raw.pieces)
    share = TRIAL_BYTES / size if size > 2 * TRIAL_BYTES else None
    with tempfile.TemporaryDirectory() as folder:
        trial = (_sampled(recipe, share) if share else recipe).model_copy(update={"work": folder})
        try:
            return MixTrial(_scaled(_planned(trial, build), share), share)
        except Shortfall as error:
            lack = error.lack
            is_certain = not share or (
                (lack.mix.tokens or 0) > MARGIN * lack.largest > 0 and not _counts_copies(recipe)
            )
            return MixTrial(_scaled(error.phases, share), share, lack.message(1 / (share or 1)), is_certain)
        except CorpusError as error:
            if not share or isinstance(error, ResumableError):
                raise
            return MixTrial([], share, f"the mix cannot be planned on {share:.2%} of the inputs ({error})", False)


def _counts_copies(recipe: Recipe) -> bool:
    """Tell whether the mix depends on `cluster_size`, which is too small in a sample."""
    repeats = (parse_expression(repeat).names for repeat in recipe.repeat_expressions.values())
    return any("cluster_size" in names for names in [*(rule_of(mix).names for mix in recipe.mixes.values()), *repeats])


def _sampled(recipe: Recipe, share: float) -> Recipe:
    """Return a pilot's recipe, with its budget or phases shrunk as its inputs are."""

    def shrunk(mix: AnyMix) -> AnyMix:
        return mix.model_copy(update={"tokens": mix.tokens and max(round(mix.tokens * share), 1)})

    mixes = {"budget": recipe.budget and shrunk(recipe.budget), "phases": tuple(map(shrunk, recipe.phases))}
    return pilot_of(recipe, share).model_copy(update=mixes)


def _planned(recipe: Recipe, whole: Build) -> list[PhaseEntry]:
    context = Context.of(recipe, whole.context.workers, Observer())  # the caller has given the inputs' warnings
    build, partitions = (
        Build(context, Inputs(recipe), stages.stages_of(recipe), whole.fresh),
        set(range(recipe.partitions)),
    )
    build.classifiers = whole.classifiers
    build.raw.checksum(partitions)  # the stage `raw_sources` would also claim the output folder
    for stage in [*stages.family_splits.upstream(recipe), stages.family_splits]:
        if stage.used(recipe) and stage is not stages.raw_sources:
            build.run(stage, partitions)
    return build.selection.info.mix


def _scaled(phases: list[PhaseEntry], share: float | None) -> list[PhaseEntry]:
    scaled = []
    for phase in phases:
        strata = [
            stratum.model_copy(
                update={key: round(getattr(stratum, key) / (share or 1)) for key in ("supply", "tokens")}
            )
            for stratum in phase.strata
        ]
        scaled.append(phase.model_copy(update={"strata": strata}))
    return scaled
