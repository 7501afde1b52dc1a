"""Prints recall by benchmark and form, the real documents that are removed, and the CPU time of screening.

A second run in the same folder reuses its items and documents, so another version can be measured on equal inputs.
"""

import argparse
import gzip
import json
import random
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.decontamination.forms import forms_of
from benchmarks.decontamination.made_items import multiple_choice
from benchmarks.decontamination.real_documents import gather
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.sections import Near
from corpus_assets.recipe.sources import Screen
from corpus_assets.runtime.store import Store
from corpus_assets.stages.clean.cleaned_text import CleanedInfo, CleanedText
from corpus_assets.stages.clean.screen_index import ScreenIndex, build_index
from corpus_assets.stages.clean.signatures import Permutations, Signatures, Signer
from corpus_assets.stages.ingest.source_files import list_files

_FIELDS = {"GSM8K": ["question", "answer"], "HumanEval": ["prompt", "canonical_solution"]}
_PLANTED = 1000  # items per benchmark
_REPEATS = 3


def _prepare(options: argparse.Namespace) -> None:
    published = {"GSM8K": options.gsm8k, "HumanEval": options.humaneval}
    lines = {name: gzip.decompress(file.read_bytes()).splitlines() for name, file in published.items()}
    suite = {name: list(map(json.loads, lines[name])) for name in published}
    (options.folder / "items").mkdir(parents=True, exist_ok=True)
    for name, items in (suite | multiple_choice(options.wordnet, options.seed)).items():
        (options.folder / f"items/{name}.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    (options.folder / "documents.json").write_text(json.dumps(gather(options.paths, 100_000, options.seed)))


def _stored(store: Store, name: str, texts: list[str]) -> CleanedText:
    entry = store.entry(CleanedText, name)
    with entry.create() as draft:
        draft.append_rows(Ragged.from_texts(texts))
        draft.info = CleanedInfo(count=len(texts))
    return entry


def _indexed(store: Store, folder: Path, fields: dict[str, list[str]]) -> ScreenIndex:
    screens = [Screen(files=(f"items/{name}.jsonl",), fields=tuple(names)) for name, names in fields.items()]
    index, start = store.entry(ScreenIndex, fields), time.process_time()
    build_index(index, [list_files(folder, screen, "screen") for screen in screens])
    print(f"Indexed {', '.join(fields)} in {time.process_time() - start:.1f} s: {index.info.screens}")
    return index


def _screened(store: Store, signer: Signer, text: CleanedText, repeats: int = 1) -> tuple[np.ndarray, float]:
    """Return the rows that are removed, and the least CPU time of the runs."""
    seconds = []
    for _ in range(repeats):
        entry, start = store.entry(Signatures, len(store.used)), time.process_time()
        signer.write(entry, text)
        seconds.append(time.process_time() - start)
    return entry.matched_row, min(seconds)


def _measure(store: Store, folder: Path, seed: int) -> None:
    rng, documents = random.Random(seed), json.loads((folder / "documents.json").read_text())
    fields = {file.stem: _FIELDS.get(file.stem, ["question", "choices"]) for file in sorted(folder.glob("items/*"))}
    published, suite = _indexed(store, folder, _FIELDS), _indexed(store, folder, fields)
    real = _stored(store, "real", [document["text"] for document in documents])
    print(f"{len(documents):,} documents, {real.offsets[-1] / 1e6:.0f} MB:", Counter(row["kind"] for row in documents))

    permutations, near = store.entry(Permutations), Near()
    permutations.write(near.hashes)
    for name, signer in {
        "GSM8K and HumanEval": Signer(published),
        "all benchmarks, with MinHash": Signer(suite, near, permutations),
        "all benchmarks": Signer(suite),
    }.items():
        removed, seconds = _screened(store, signer, real, _REPEATS)
        print(f"{name}: {len(removed)} removed, {seconds:.2f} s")
    (folder / "removed.json").write_text(json.dumps([documents[row] for row in removed], indent=1))

    innocent = (documents[row] for row in np.setdiff1d(np.arange(len(documents)), removed))
    prose = [document["text"][:3000] for document in innocent if document["kind"] in ("web page", "quotation")]
    for name, names in fields.items():
        items = list(map(json.loads, (folder / f"items/{name}.jsonl").read_text().splitlines()))
        planted = defaultdict(list)
        for item in rng.sample(items, min(_PLANTED, len(items))):
            for form, text in forms_of(item, names, rng).items():
                planted[form].append(f"{rng.choice(prose)}\n{text}\n{rng.choice(prose)}")
        for form, texts in sorted(planted.items()):
            found, _ = _screened(store, Signer(suite), _stored(store, f"{name} {form}", texts))
            print(f"{name:16}{form:28}{len(found):5} of {len(texts):4} {len(found) / len(texts):7.1%}")


parser = argparse.ArgumentParser(prog="python -m benchmarks.decontamination", description=__doc__)
parser.add_argument("folder", type=Path, help="where the items, the documents and removed.json are written")
parser.add_argument("paths", type=Path, nargs="*", help="folders of Python files and manuals, or files of web pages")
parser.add_argument("--gsm8k", type=Path, help="GSM8K's test set, as .jsonl.gz")
parser.add_argument("--humaneval", type=Path, help="HumanEval.jsonl.gz")
parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"), help="from Debian's wordnet-base")
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()
if not (arguments.folder / "documents.json").exists():
    _prepare(arguments)
with tempfile.TemporaryDirectory(dir=arguments.folder) as work:
    _measure(Store(Path(work)), arguments.folder.resolve(), arguments.seed)
