import argparse
import os
from pathlib import Path

from benchmarks import real_text
from benchmarks.bench import Bench
from benchmarks.cases import (
    baseline,
    curation,
    encoding,
    explorer,
    global_steps,
    leaks,
    real_corpus,
    scale,
    stores,
    tokenizing,
)

_CASES = [real_corpus.datatrove, real_corpus.datatrove_tenfold, real_corpus.ours, real_corpus.refresh]
_CASES += [real_corpus.refresh_tenfold, tokenizing.tokenizers, scale.tenfold, scale.small_files, scale.crowds]
_CASES += [scale.huge_documents, scale.text_file, scale.merge, scale.one_compressed_file, scale.listed_files]
_CASES += [global_steps.capped, global_steps.killed_worker, baseline.baseline, baseline.baseline_tenfold, leaks.leaks]
_CASES += [global_steps.phases, curation.new_threshold, curation.pilot, curation.columns, explorer.explorer]
_CASES += [baseline.unchanged, *encoding.CASES, *stores.CASES]
cases = {case.__name__: case for case in _CASES}
parser = argparse.ArgumentParser("python -m benchmarks", description="Run these alone: they use every core.")
parser.add_argument("folder", type=Path, help="for inputs and results; the larger cases need 30 GB")
parser.add_argument("--case", action="append", choices=cases, help="may be repeated; by default datatrove")
parser.add_argument("--corpus", type=Path, help="Parquet files in english/, l2/ and l3/; by default they are gathered")
parser.add_argument("--screen", type=Path, help="HumanEval.jsonl.gz; without it nothing is screened")
parser.add_argument("--baseline", type=Path, help="another checkout, for the baseline cases")
options = parser.parse_args()

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
folder = options.folder.resolve()
corpus = (options.corpus or folder / "corpus").resolve()
folder.mkdir(parents=True, exist_ok=True)
if not corpus.exists():
    real_text.gather(corpus)
for name in options.case or ["datatrove"]:
    print(f"== {name}", flush=True)
    cases[name](
        Bench(
            folder, corpus, options.screen and options.screen.resolve(), options.baseline and options.baseline.resolve()
        )
    )
