"""Names a recipe's jobs and its own resource."""

from corpus_assets.recipe.model import Recipe


def build_job_name(recipe: Recipe) -> str:
    return f"{recipe.name}_build"


def pilot_job_name(recipe: Recipe) -> str:
    return f"{recipe.name}_pilot"


def observer_key(recipe: Recipe) -> str:
    return f"{recipe.name}_source_observer"
