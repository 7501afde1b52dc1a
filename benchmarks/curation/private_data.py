"""`pii` and `secrets`: precision and recall on values planted in real code, and what they replace in code as it is."""

import argparse
import random
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.curation.planted import Plant, plants
from benchmarks.real_text import files_of
from corpus_assets.steps.protocol import COUNT, TEXT
from corpus_assets.steps.registry import parse_step

_CONTEXT_CHARS = 600
KINDS = {
    "pii": ["e-mail addresses", "IPv4 addresses", "IPv6 addresses"],
    "secrets": ["providers' tokens", "assigned keys", "passwords in URLs", "private keys"],
}


def edited(step: str, texts: list[str]) -> list[str]:
    return parse_step(step).apply(pa.record_batch({TEXT: pa.array(texts, pa.large_string())}))[TEXT].to_pylist()


def caught(step: str, planted: list[Plant], code: list[str]) -> Counter[str]:
    """By kind: the values that are gone, and the look-alikes that changed. Each lies between two pieces of `code`."""
    rng, pieces = random.Random(0), [text[:_CONTEXT_CHARS] for text in code]
    pieces = [piece for piece, after in zip(pieces, edited(step, pieces), strict=True) if piece == after]
    texts = [f"{rng.choice(pieces)}\n{plant.line}\n{rng.choice(pieces)}" for plant in planted]
    outcomes = zip(planted, texts, edited(step, texts), strict=True)
    return Counter(
        one.kind for one, text, after in outcomes if (one.value not in after if one.value else after != text)
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curation.private_data", description=__doc__)
    parser.add_argument("corpus", type=Path, help="the corpus that `python -m benchmarks` gathers")
    files = [file for file, _ in files_of(parser.parse_args().corpus) if file.parent.name == "l2"]
    code = [pq.read_table(file)["content"].combine_chunks().cast(pa.large_string()) for file in files]
    count, size = 2000, sum(texts.nbytes for texts in code) / 1e6
    for step, kinds in KINDS.items():
        found = caught(step, plants(count, seed=2), code[0].to_pylist())
        right, wrong = sum(found[kind] for kind in kinds), found["look-alikes"]
        print(f"{step}: precision {right / (right + wrong):.2%}, recall {right / count / len(kinds):.2%}")
        print("    recall:", ", ".join(f"{kind} {found[kind] / count:.2%}" for kind in kinds))
        started, sums = time.process_time(), Counter[str]()
        for texts in code:
            result = parse_step(step).apply(pa.record_batch({TEXT: texts}))
            counts = [name for name in result.schema.names if name.startswith(COUNT)]
            sums.update({name.removeprefix(COUNT): int(result[name].to_numpy().sum()) for name in counts})
        print(f"    in {size:.0f} MB of code, at {size / (time.process_time() - started):.0f} MB/s: {dict(sums)}")


if __name__ == "__main__":
    main()
