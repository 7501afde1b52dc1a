"""Estimates how long an ablation's remaining runs will take, by timing a few training steps."""

from corpus_assets.commands.ablate.eval_sets import EvalSet
from corpus_assets.commands.ablate.runs import Run
from corpus_assets.commands.ablate.training import seconds_per_step

BYTES_PER_TOKEN = 3
_SCORING_COST = 1 / 3  # of a training step, which also has the backward pass
_PREPARING_SECONDS = 1  # of a run, to sample and encode its text


def describe_work(runs: list[Run], eval_sets: list[EvalSet]) -> str:
    """Say how many runs are left to train and to score, and how much time and disk they need."""
    runs = list({run.folder: run for run in runs}.values())
    untrained = sum(not run.record() for run in runs)
    unscored_bytes = sum(eval_set.bytes for run in runs for eval_set in eval_sets if not run.score(eval_set))
    if not (untrained or unscored_bytes):
        return f"All {len(runs)} runs are trained and scored already"
    start, settings = runs[0].start, runs[0].settings
    model = start.create(0)
    scoring_steps = unscored_bytes / BYTES_PER_TOKEN / (settings.batch_size * settings.context_length) * _SCORING_COST
    seconds = (untrained * settings.steps + scoring_steps) * seconds_per_step(model, settings)
    processor = "GPU" if start.device == "cuda" else "CPU"
    duration = f"about {_duration(seconds + untrained * _PREPARING_SECONDS)} on the {processor}"
    if not untrained:
        return f"All {len(runs)} runs are trained already; scoring them takes {duration}"
    parameters = model.num_parameters()
    return (
        f"Training {untrained} of {len(runs)} runs of {start.description} ({parameters:,} parameters) on "
        f"{settings.run_tokens:,} tokens each takes {duration}, and {untrained * parameters * 4 / 1e6:,.0f} MB in "
        f"{settings.cache_folder}"
    )


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 2):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"
