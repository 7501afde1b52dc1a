"""Checks a recipe against its inputs without building it, for `corpus plan`."""

from dataclasses import dataclass

from corpus_assets.commands.plan.mix_trial import MARGIN, MixTrial, try_mix
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.preflight.checks import check_disk, check_inputs
from corpus_assets.pipeline.preflight.costs import Costs, costs_of
from corpus_assets.pipeline.preflight.sample import PreflightSample, take_sample
from corpus_assets.pipeline.preflight.traffic import Traffic, traffic_of
from corpus_assets.pipeline.stages import classifier_stages, stages_of
from corpus_assets.recipe.mix import SOURCE
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.manifest import PhaseEntry, StratumEntry
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.pieces import pieces_of, spans_of
from corpus_assets.stages.split.expected_mix import sampled_tokens


@dataclass
class FilePlan:
    source: str
    name: str
    size: int
    partitions: set[int]
    pieces: int = 0
    cached: int = 0


@dataclass(frozen=True)
class Plan:
    start: str
    files: list[FilePlan]
    sample: PreflightSample
    costs: Costs
    unit: str
    mix: MixTrial | None
    traffic: dict[str, Traffic]  # for those of the inputs, the work and the output that are remote


def make_plan(context: Context, fresh: bool) -> Plan:
    """Check a recipe against a sample of its inputs, and estimate the build's yield and costs."""
    build = Build(context, Inputs(context.recipe, sampled=True), stages_of(context.recipe), fresh)
    # Finding where max_documents ends would mean reading that many records, so the estimate scales instead.
    build.raw.pieces = [piece for source in build.inputs.sources for piece in pieces_of(source, spans_of(source))]
    check_inputs(build, build.raw.pieces)
    for stage in classifier_stages(build.recipe):  # what `where` keeps depends on them, and the build reuses them
        build.run(stage, set())
    sample = take_sample(build, thorough=True)
    recipe, costs = build.recipe, costs_of(build, sample)
    _check_requests(recipe, sample, costs)
    mix = try_mix(build) if recipe.mixes or recipe.repeat_expressions else _sampled_sources(recipe, sample)
    if mix and mix.phases and recipe.mixes:
        heldouts = recipe.split.validation + recipe.split.test if recipe.split else 0
        costs = costs_of(build, sample, heldouts + sum(phase.tokens for phase in mix.phases))
    check_disk(build, costs)
    files: dict[tuple[str, str], FilePlan] = {}
    for piece in build.raw.known_pieces():
        cached = build.cleaner.is_cleaned(piece)
        for span in piece.spans:
            key = (piece.source.name, span.file.name)
            file_plan = files.setdefault(key, FilePlan(*key, span.file.size, set()))
            file_plan.partitions.add(build.raw.partition(piece))
            file_plan.pieces, file_plan.cached = file_plan.pieces + 1, file_plan.cached + cached
    traffic = traffic_of(build, costs)
    return Plan(build.continuation.summary(), list(files.values()), sample, costs, recipe.unit, mix, traffic)


def _sampled_sources(recipe: Recipe, sample: PreflightSample) -> MixTrial | None:
    """Estimate the mix of a budget that only samples sources, if the recipe has one."""
    if not (budget := recipe.budget) or not budget.tokens:
        return None
    supply, shares = [round(source.tokens) for source in sample.sources], budget.given_shares
    drawn = sampled_tokens(recipe, supply, [1] * len(supply))
    repeats = [1 if isinstance(source.repeat, str) else source.repeat for source in recipe.sources]
    strata = [
        StratumEntry(name=[source.name], supply=round(offered / repeat), share=shares.get(source.name), tokens=tokens)
        for source, offered, repeat, tokens in zip(recipe.sources, supply, repeats, drawn, strict=True)
    ]
    share = min(source.sampled_share for source in sample.sources)
    return MixTrial([PhaseEntry(name="train", by=[SOURCE], counts_heldouts=True, strata=strata)], min(share, 1))


def _check_requests(recipe: Recipe, sample: PreflightSample, costs: Costs) -> None:
    budget, documents = recipe.budget, float(sample.total("documents"))
    requests = [
        (f"outputs[{n}].shards", output.arrangement.shards, documents, "documents")
        for n, output in enumerate(recipe.outputs)
    ]
    if recipe.split:
        supply = sample.total("tokens") if recipe.phases else costs.tokens
        requests.append(("split", recipe.split.validation + recipe.split.test, supply, recipe.unit))
    if budget and budget.tokens and not recipe.mixes:
        requests.append(("budget.tokens", budget.tokens, sample.total("tokens"), recipe.unit))
        for source in sample.sources if budget.shares else []:
            wanted = round(budget.tokens * budget.given_shares[source.name])
            requests.append((f"budget.shares.{source.name}", wanted, source.tokens, recipe.unit))
        whole = sum(source.tokens for source in sample.sources if budget.sample and source.name not in budget.sample)
        if whole > budget.tokens * MARGIN:
            raise CorpusError(
                f"budget.tokens: {budget.tokens:,} is below the {whole:,.0f} or so that are kept whole; "
                "raise it, or add sources to budget.sample"
            )
    for key, wanted, available, unit in requests:
        message = f"{key}: it asks for {wanted:,}, and there are about {available:,.0f} {unit}; lower it"
        if wanted > available * MARGIN:
            raise CorpusError(message)
        if wanted > available:
            sample.warnings.append(message)
