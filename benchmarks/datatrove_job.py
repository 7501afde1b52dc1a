"""datatrove's MinHash dedup and Megatron tokenization, at its fastest settings. Runs in an environment of its own.

python datatrove_job.py CORPUS OUT TOKENIZER_JSON WORKERS
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import ParquetReader
from datatrove.pipeline.tokens import MegatronDocumentTokenizer
from datatrove.utils.hashing import HashConfig
from datatrove.utils.word_tokenizers import WordTokenizer


class SplitWords(WordTokenizer):
    def word_tokenize(self, text: str) -> list[str]:
        return text.split()

    def sent_tokenize(self, text: str) -> list[str]:
        return [text]

    def span_tokenize(self, text: str) -> list[tuple[int, int]]:
        return [(0, len(text))]


def adapt(self: Any, data: dict[str, str], path: str, id_in_file: int) -> dict[str, Any]:
    return {"text": data.get("text") or data.get("content") or "", "id": f"{path}:{id_in_file}", "metadata": {}}


class NoteSurvivors:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def __call__(self, documents: Iterator[Any], rank: int = 0, world_size: int = 1) -> Iterator[Any]:
        with open(f"{self.folder}/kept-{rank}.txt", "w") as kept:
            for document in documents:
                print(document.id, file=kept)
                yield document


def main(corpus: str, out: str, tokenizer: str, workers: int) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    config = minhash.MinhashConfig(n_grams=5, num_buckets=16, hashes_per_bucket=4, hash_config=HashConfig(precision=32))
    reader = ParquetReader(corpus, glob_pattern="*/*.parquet", adapter=adapt)
    writer = MegatronDocumentTokenizer(
        f"{out}/tokens", tokenizer_name_or_path=tokenizer, eos_token="<|endoftext|>", batch_size=500
    )
    files = len(list(Path(corpus).glob("*/*.parquet")))  # a task for each keeps every worker busy
    stages = {
        "signatures": (
            [reader, minhash.MinhashDedupSignature(f"{out}/signatures", config, language=SplitWords())],
            files,
        ),
        "buckets": ([minhash.MinhashDedupBuckets(f"{out}/signatures", f"{out}/buckets", config=config)], 16),
        "clusters": ([minhash.MinhashDedupCluster(f"{out}/buckets", f"{out}/remove", config=config)], 1),
        "tokens": ([reader, minhash.MinhashDedupFilter(f"{out}/remove"), NoteSurvivors(out), writer], files),
    }
    seconds = {}
    for name, (pipeline, tasks) in stages.items():
        started = time.monotonic()
        LocalPipelineExecutor(
            pipeline, tasks, min(workers, tasks), logging_dir=f"{out}/logs/{name}", start_method="fork"
        ).run()
        seconds[name] = time.monotonic() - started
    Path(out, "seconds.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:4], int(sys.argv[4]))
