"""Whether the quality filters punish the marks of the step `html`: pages that each keeps with them and without."""

import argparse
from pathlib import Path

import pyarrow as pa

from benchmarks.curation.documents import read_rows
from corpus_assets.extraction.html.blocks import LINE_BREAK, PageBlock
from corpus_assets.extraction.html.page import main_text
from corpus_assets.extraction.media_types import EXTRACTED, MEDIA_TYPE, PLAIN
from corpus_assets.steps.protocol import REMOVAL, TEXT
from corpus_assets.steps.registry import parse_step

FILTERS = ["gopher_repetition", "gopher_quality", {"c4_quality": {"terminal_punctuation": False}}, "fineweb_quality"]


def bare_lines(block: PageBlock) -> list[str]:
    """Return the kept text with a line for each paragraph or row, and no marks of blocks."""
    if block.text:
        lines = block.text.splitlines() if block.parent.tag == "pre" else block.text.split(LINE_BREAK)
        return [" ".join(line.split()) for line in lines if line.strip()]
    lines = [line for child in block.children if child.kept for line in bare_lines(child)]
    return [" ".join(lines)] if block.tag == "tr" and lines and block.size < 1000 else lines


def kept_count(step: object, texts: list[str], media_type: str) -> int:
    batch = pa.record_batch({TEXT: pa.array(texts, pa.large_string()), MEDIA_TYPE: [media_type] * len(texts)})
    return parse_step(step).apply(batch)[REMOVAL].null_count


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curation.marks", description=__doc__)
    parser.add_argument("pages", type=Path, help="JSON Lines of html")
    marked, bare = [], []
    for page in read_rows(parser.parse_args().pages):
        trees: list[PageBlock] = []
        if (text := main_text(page["html"], trees.append).text) and trees:  # discussions give no tree
            marked.append(text)
            bare.append("\n".join(bare_lines(trees[0])))
    print(f"of {len(marked)} pages   without marks   as in a build   marks counted")
    for step in FILTERS:
        counts = kept_count(step, bare, PLAIN), kept_count(step, marked, EXTRACTED), kept_count(step, marked, PLAIN)
        print(f"{parse_step(step).name:18}", *(f"{count:13}" for count in counts))


if __name__ == "__main__":
    main()
