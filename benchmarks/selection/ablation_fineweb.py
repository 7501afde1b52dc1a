"""`corpus ablate` on examples/recipes/fineweb.yaml and datatrove's FineWeb pipeline, over the same real pages."""

import argparse
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.curation import crawl
from benchmarks.curation.documents import news, read_rows, write_rows
from benchmarks.measure import build
from benchmarks.selection.ablation_releases import release_of
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets_tests.support.pages import warc_record

_HELD_OUT_HOSTS = 10  # one in this many


def write_inputs(folder: Path, pages: list[dict[str, str]]) -> None:
    """Write a crawl of the pages, and evaluation sets that neither pipeline's extractor has touched."""
    (folder / "crawl").mkdir(parents=True)
    held_out = [stable_number(urlsplit(page["url"]).hostname) % _HELD_OUT_HOSTS == 0 for page in pages]
    crawled = [page for page, is_held in zip(pages, held_out, strict=True) if not is_held]
    (folder / "crawl/pages.warc.gz").write_bytes(b"".join(warc_record(page["url"], page["html"]) for page in crawled))
    main_texts = [page["main_text"] for page, is_held in zip(pages, held_out, strict=True) if is_held]
    write_rows(folder / "pages.jsonl", [{"text": text} for text in main_texts if text])
    write_rows(folder / "news.jsonl", [{"text": text} for text in news() if text.strip()])
    print(f"{len(crawled)} pages in the crawl, and {len(main_texts)} held out")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.selection.ablation_fineweb", description=__doc__)
    parser.add_argument("folder", type=Path, help="for inputs and results")
    parser.add_argument("--pages", type=Path, nargs="+", required=True, help="JSON Lines of url, html and main_text")
    options, ablate_options = parser.parse_known_args()
    folder = options.folder.absolute()
    if not (folder / "crawl").exists():
        write_inputs(folder, [page for file in options.pages for page in read_rows(file) if page["url"]])
    crawl.their_result(folder)
    their_texts = [row["text"] for file in sorted(folder.glob("datatrove/final/*")) for row in read_rows(file)]
    theirs = ReleaseFolder.open(release_of(folder / "theirs", "datatrove", their_texts))
    _, ours = build(folder / "ours", crawl.our_recipe(folder, "fast"), keep=True)
    for release in (theirs, ours):
        counts = release.manifest.counts
        print(f"{release.manifest.name} keeps {counts.documents} pages, {counts.bytes:,} bytes", flush=True)
    evals = [f"--eval={name}={folder / name}.jsonl" for name in ("pages", "news")]
    command = [sys.executable, "-m", "corpus_assets", "ablate", theirs.folder, ours.folder, *evals, *ablate_options]
    subprocess.run([*command, "--cache", folder / "cache"], check=True)


if __name__ == "__main__":
    main()
