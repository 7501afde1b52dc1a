"""datatrove's FineWeb pipeline, in one task. Runs in an environment of its own.

python datatrove_crawl.py WARC_FOLDER OUT LANGUAGE_MODEL
"""

import os
import sys

import fasttext
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline import filters
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.extractors import Trafilatura
from datatrove.pipeline.formatters import PIIFormatter
from datatrove.pipeline.readers import JsonlReader, WarcReader
from datatrove.pipeline.tokens import TokensCounter
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.hashing import HashConfig
from datatrove.utils.lid import FT176LID
from tldextract import TLDExtract


class LocalLanguageModel(FT176LID):
    """The model that our step uses, in the place of a download."""

    @property
    def model(self) -> fasttext.FastText._FastText:
        self._model = self._model or fasttext.load_model(sys.argv[3])
        return self._model


def main(crawl: str, out: str) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    urls, language = filters.URLFilter(), filters.LanguageFilter(["en"])
    urls.tldextractor = TLDExtract(suffix_list_urls=())  # the package's own list, with no download
    language.model = LocalLanguageModel(["en"])
    filtering = [
        WarcReader(crawl),
        urls,
        # The crawl repeats its pages, which trafilatura's memory of earlier ones would empty.
        Trafilatura(favour_precision=True, deduplicate=False, timeout=60),
        language,
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
        JsonlWriter(f"{out}/filtered"),
    ]
    config, filtered = minhash.MinhashConfig(hash_config=HashConfig(hash_fc="sha1")), JsonlReader(f"{out}/filtered")
    last = [minhash.MinhashDedupFilter(f"{out}/remove"), TokensCounter("openai-community/gpt2"), PIIFormatter()]
    stages = {
        "filters": (filtering, 1),
        "signatures": ([filtered, minhash.MinhashDedupSignature(f"{out}/signatures", config)], 1),
        "buckets": ([minhash.MinhashDedupBuckets(f"{out}/signatures", f"{out}/buckets", config=config)], 14),
        "clusters": ([minhash.MinhashDedupCluster(f"{out}/buckets", f"{out}/remove", config=config)], 1),
        "final": ([filtered, *last, JsonlWriter(f"{out}/final")], 1),
    }
    for name, (pipeline, tasks) in stages.items():
        LocalPipelineExecutor(pipeline, tasks, workers=1, logging_dir=f"{out}/logs/{name}").run()


if __name__ == "__main__":
    main(*sys.argv[1:3])
