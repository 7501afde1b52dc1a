"""Times `semantic_dedup` on up to a million real passages, and on 100,000 near-identical ones.

python -m benchmarks.selection.semantic_scale CORPUS FOLDER    # CORPUS is what benchmarks/real_text.py gathers
"""

import random
import sys
from pathlib import Path

from benchmarks.selection.semantic_inputs import build_with, by_origin, drawn, passages, write_source

_COUNTS, _PASSAGE_CHARS, _CROWD = (125_000, 250_000, 1_000_000), 250, 100_000


def report(name: str, folder: Path, texts: list[str]) -> None:
    """Print the cost of a build without the step, and of one with it."""
    write_source(folder, {"text": texts})
    plain, _ = build_with(folder, [])
    usage, release = build_with(folder, ["semantic_dedup"])
    removed, seconds = sum(release.manifest.counts.removed.values()), usage.cpu - plain.cpu
    print(f"{name}: {len(texts):,} documents, {sum(map(len, texts)) / 1e6:.0f} M characters, {removed:,} removed")
    print(f"    without the step {plain}\n    with it          {usage}")
    print(f"    the step: {seconds:.0f} s CPU, {seconds / len(texts) * 1e6:.0f} us a document", flush=True)


def main(corpus: Path, folder: Path) -> None:
    origins = by_origin(corpus)
    cut = [passage for texts in origins.values() for text in texts for passage in passages(text, _PASSAGE_CHARS)]
    texts = drawn(cut, max(_COUNTS))
    del cut
    for count in _COUNTS:
        report("passages", folder / str(count), texts[:count])
    generator, words = random.Random(1), max(origins["news"], key=len).split()
    crowd = [" ".join([*words[:150], *generator.sample(words, 4), str(number)]) for number in range(_CROWD)]
    report("one story with five words added", folder / "crowd", crowd)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
