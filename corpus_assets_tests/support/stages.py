"""Runs a recipe's declared stages in the test's own process, with no asset around them."""

from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.candidate import Candidate
from corpus_assets.pipeline.stages import stages_of
from corpus_assets.pipeline.stored_inputs import StoredInputs


def run_stages(context, until="verification_report", fresh=False):
    """Run the stage `until` in every partition, after those that it reads. Return the `Build` and the stage's result.

    The stages share one `Build`, so each result is opened once. Assets share nothing, which `Project.run` tests.
    """
    recipe, stages = context.recipe, stages_of(context.recipe)
    build, partitions = Build(context, StoredInputs(recipe), stages, fresh), set(range(recipe.partitions))
    build.inputs.list_screens()
    for stage in stages[until].upstream(recipe):
        if stage.used(recipe):
            build.run(stage, partitions)
        # A release that exists would otherwise be continued from, as if its own heldouts were new inputs.
        if until == "verification_report" and Candidate(build).exists() and Candidate(build).has_work_results():
            break
    return build, build.run(stages[until], partitions)
