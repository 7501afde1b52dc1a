"""The asset `protected_text`."""

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import Report
from corpus_assets.defs.totals import Tally, flow
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build


@corpus_asset(stages.protected_text)
@unless_released
def protected_text(build: Build, keys: set[int]) -> Report:
    """Compares the text, after every cut, join and edit, with takedowns and frozen heldouts, and removes matches."""
    build.run(stages.protected_text, keys)
    before, after = (Tally.of(build.corpus, side.reason) for side in (build.last_gate.before, build.edited))
    return Report(build.edited.verdicts.key, flow(build.recipe, before, after))
