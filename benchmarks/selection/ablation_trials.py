"""How often `corpus ablate` finds a difference between two draws of one recipe, and finds planted damage."""

import argparse
import random
from collections import Counter
from pathlib import Path

from benchmarks.curation.documents import news, read_rows, write_rows
from benchmarks.selection.ablation_releases import release_of
from corpus_assets.commands.ablate.ablation import run_ablation
from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.runtime.progress import Observer

_EVAL_STORIES = 300
_COPIES = 20


def with_words_shuffled(stories: list[str], generator: random.Random) -> list[str]:
    """Shuffle the words in every third story."""
    return [
        text if number % 3 else " ".join(generator.sample(words := text.split(), len(words)))
        for number, text in enumerate(stories)
    ]


def duplicated(stories: list[str], generator: random.Random) -> list[str]:
    """Keep the number of stories, with 20 copies of each that is left."""
    return generator.sample(stories, len(stories) // _COPIES) * _COPIES


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.selection.ablation_trials", description=__doc__)
    parser.add_argument("folder", type=Path, help="for inputs and results")
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--damage-trials", type=int, default=10, help="the first trials, which also plant damage")
    parser.add_argument("--tokens", default="200_000")
    parser.add_argument("--seeds", default="5")
    options = parser.parse_args()
    folder = options.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "news.jsonl").exists():
        write_rows(folder / "news.jsonl", [{"text": text} for text in news() if text.strip()])
    stories = sorted({row["text"] for row in read_rows(folder / "news.jsonl")})
    ran, as_expected = Counter[str](), Counter[str]()
    for trial in range(options.trials):
        # Each trial deals the stories anew, into an evaluation set and two draws that have none in common.
        generator, place = random.Random(trial), folder / f"trial-{trial}"
        dealt = generator.sample(stories, len(stories))
        first, second = dealt[_EVAL_STORIES::2], dealt[_EVAL_STORIES + 1 :: 2]
        others = {"second": (second, None)}
        if trial < options.damage_trials:
            others |= {"shuffled": (with_words_shuffled(second, generator), 0)}
            others |= {"duplicated": (duplicated(second, generator), 0)}
        intact = release_of(place, "first", first)
        write_rows(place / "eval.jsonl", [{"text": text} for text in dealt[:_EVAL_STORIES]])
        evals = {"news": str(place / "eval.jsonl")}
        settings = Settings.of(evals=evals, tokens=options.tokens, seeds=options.seeds, cache=folder / "cache")
        for name, (texts, expected) in others.items():
            result = run_ablation([intact, release_of(place, name, texts)], settings, Observer())
            scored = result.sets[0]
            ran[name] += 1
            as_expected[name] += scored.comparison.best == expected
            print(f"trial {trial} {name:10} {result.rows()[1][3]}: {result.verdict(scored)}", flush=True)
    for name, count in ran.items():
        print(f"{name:10} {'no difference' if name == 'second' else 'found'} in {as_expected[name]} of {count}")


if __name__ == "__main__":
    main()
