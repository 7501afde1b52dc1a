"""Names the tags on Dagster's runs and events. Dagster exports no constant for any of them."""

from corpus_assets.recipe.model import Recipe

LOCATION = "corpus"  # as in workspace.yaml
PROCESS = "corpus/process"
SAMPLE = "corpus/sample"
MAX_RETRIES = "dagster/max_retries"
DATA_VERSION = "dagster/data_version"
# The one undocumented tag: without it, a run that Dagster did not launch is missing from its job's Runs tab.
ON_JOB_PAGE = {".dagster/repository": f"__repository__@{LOCATION}"}


def all_partitions(recipe: Recipe) -> dict[str, str]:
    """Return the tags that make one run cover every partition."""
    keys = recipe.partition_keys
    return {"dagster/asset_partition_range_start": keys[0], "dagster/asset_partition_range_end": keys[-1]}
