"""Names the tags on Dagster's runs and events. Dagster exports no constant for any of them."""

import dagster as dg

from corpus_assets.recipe.model import Recipe

LOCATION = "corpus"  # as in workspace.yaml
PROCESS = "corpus/process"
PROCESS_RUN = "corpus/process_run"  # the run that PROCESS was set for, since a re-execution inherits both
INPUTS = "corpus/inputs"  # the stamp of the recipe and inputs that the run's upstream assets are current for
UNCHANGED = "corpus/unchanged"
NEEDS_CHANGE = "corpus/needs_change"  # set on a run that would fail again on the same recipe and inputs
TO_RUN_AGAIN = "corpus/to_run_again"
SAMPLE = "corpus/sample"
MAX_RETRIES = "dagster/max_retries"
BACKFILL = "dagster/backfill"
PARTITION = "dagster/partition"
RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
DATA_VERSION = "dagster/data_version"
# The one undocumented tag: without it, a run that Dagster did not launch is missing from its job's Runs tab.
ON_JOB_PAGE = {".dagster/repository": f"__repository__@{LOCATION}"}


def all_partitions(recipe: Recipe) -> dict[str, str]:
    """Return the tags that make one run cover every partition."""
    keys = recipe.partition_keys
    return {RANGE_START: keys[0], RANGE_END: keys[-1]}


def partitions_of(run: dg.DagsterRun) -> dict[str, str]:
    """Return the tags that choose the run's partitions, which are none if it has no partitions."""
    return {name: run.tags[name] for name in (PARTITION, RANGE_START, RANGE_END) if name in run.tags}


def first_partition(recipe: Recipe) -> dict[str, str]:
    """Return the tags of a run in which the first partition stands for all, since none has changed."""
    return dict.fromkeys(all_partitions(recipe), recipe.partition_keys[0]) | {UNCHANGED: "true"}
