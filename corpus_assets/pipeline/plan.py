"""`corpus plan`: a recipe checked against its inputs, without building."""

from dataclasses import dataclass

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.estimate import Estimate, estimate
from corpus_assets.pipeline.preflight import check_disk, check_inputs
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.pieces import pieces_of, spans_of

_MARGIN = 1.3  # a request this far beyond the estimate is a mistake, not bad luck in the sample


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
    estimate: Estimate


def make_plan(context: Context, fresh: bool) -> Plan:
    build = Build(context, fresh)
    # Finding where max_documents ends would mean reading that many records, so the estimate scales instead.
    build.pieces = [piece for source in build.inputs.sources for piece in pieces_of(source, spans_of(source))]
    check_inputs(build, build.pieces)
    expected = estimate(build, thorough=True)
    _check_requests(build, expected)
    check_disk(build, expected)
    files: dict[tuple[str, str], FilePlan] = {}
    for piece in build.pieces:
        cached = build.is_cleaned(piece)
        for span in piece.spans:
            key = (piece.source.name, span.file.name)
            own = files.setdefault(key, FilePlan(*key, span.file.size, set()))
            own.partitions.add(build.partition(piece))
            own.pieces, own.cached = own.pieces + 1, own.cached + cached
    return Plan(build.continuation.summary(), list(files.values()), expected)


def _check_requests(build: Build, expected: Estimate) -> None:
    recipe, budget = build.recipe, build.recipe.budget
    documents = sum(source.documents for source in expected.sources)
    requests = [
        (f"outputs[{n}].shards", output.shards, documents, "documents") for n, output in enumerate(recipe.outputs)
    ]
    if recipe.split:
        requests.append(("split", recipe.split.validation + recipe.split.test, expected.tokens, "tokens"))
    if budget:
        requests.append(("budget.tokens", budget.tokens, expected.supply, "tokens"))
        for source in expected.sources if budget.shares else []:
            wanted = round(budget.tokens * (budget.shares or {})[source.name])
            requests.append((f"budget.shares.{source.name}", wanted, source.tokens, "tokens"))
        whole = sum(source.tokens for source in expected.sources if budget.sample and source.name not in budget.sample)
        if whole > budget.tokens * _MARGIN:
            raise CorpusError(
                f"budget.tokens: {budget.tokens:,} is below the {whole:,.0f} or so that are kept whole; "
                "raise it, or add sources to budget.sample"
            )
    for key, wanted, available, unit in requests:
        message = f"{key}: it asks for {wanted:,}, and there are about {available:,.0f} {unit}; lower it"
        if wanted > available * _MARGIN:
            raise CorpusError(message)
        if wanted > available:
            expected.warnings.append(message)
