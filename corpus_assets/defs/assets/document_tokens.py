"""The asset `document_tokens`."""

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import NO_TOTALS, PROCESSED, Report, counters
from corpus_assets.defs.totals import Tally, flow
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.tokenize.tokenized_corpus import block_after_tokenizing


@corpus_asset(stages.document_tokens)
@unless_released
def document_tokens(build: Build, keys: set[int]) -> Report:
    """Encodes each piece's text, or with no tokenizer counts its characters."""
    unit = build.recipe.unit
    if unit == "characters":
        build.context.observer.inform("The recipe has no tokenizer, so lengths, quotas and any budget count characters")
    due = set(build.run(stages.document_tokens, keys))
    tokens = build.tokens
    corpus, after, total = build.corpus, Tally(), 0
    after.records += corpus.unnumbered()
    by_partition = counters(keys, "documents out", unit, PROCESSED)
    for number, (key, ids) in enumerate(zip(tokens.partitions, tokens.entries, strict=True)):
        if not ids.ready():
            continue
        reasons, lengths = block_after_tokenizing(build.edited, number, ids, len(build.space.framing))
        after.add(reasons, are_records=number in corpus.inputs)
        kept = lengths[reasons == Reason.KEPT]
        total += int(kept.sum())
        if key in keys:
            by_partition[key].update({"documents out": len(kept), unit: int(kept.sum()), PROCESSED: int(number in due)})
    version = fingerprint([ids.key for ids in tokens.entries])
    if not all(ids.ready() for ids in tokens.entries):
        return Report(version, NO_TOTALS, by_partition)
    engines = "; ".join(sorted({ids.info.engine for ids in tokens.entries}))
    values = {**flow(build.recipe, Tally.of(corpus, build.edited.reason), after), unit: total, "encoder": engines}
    if build.recipe.selects or build.recipe.corpus_steps:
        values["note"] = (
            "These figures come before any budget, phases, repeats, and corpus steps that follow tokenizing."
        )
    return Report(version, values, by_partition)
