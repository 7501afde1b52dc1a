"""Runs the how-tos on mixing, with their own commands and recipes."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from corpus_assets.loader import TokenLoader
from corpus_assets_tests.support.chats import turns
from corpus_assets_tests.support.models import SMOLLM2, published
from corpus_assets_tests.support.steps import library_files
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def block(page, language):
    return re.search(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)[1]


def follow(project, page, example):
    """Take the page's recipe, which is also among the examples."""
    project.settings = yaml.safe_load(block(page, "yaml"))
    assert project.settings == yaml.safe_load((ROOT / "examples/recipes" / example).read_text())
    return project.build()


def test_the_handbook_is_balanced_over_nine_languages(project):
    script = ["sh", "-ec", block("mixing.md", "sh")]
    if not shutil.which("apt-get") or subprocess.run(script, cwd=project.folder, capture_output=True).returncode:
        pytest.skip("apt-get cannot download debian-handbook here")
    built = follow(project, "mixing.md", "handbook-languages.yaml")
    languages, supply, drawn = {row["uid"]: row["language"] for row in built.table("columns")}, Counter(), Counter()
    for row in (row for row in built.kept if row["split"] == 0):
        supply[languages[row["uid"]]] += row["length"]
        drawn[languages[row["uid"]]] += row["length"] * row["copies"]
    assert len(drawn) == 9 and built.manifest["counts"]["tokens"] == 3_000_000
    for language, tokens in supply.items():
        wanted = tokens**0.3 / sum(other**0.3 for other in supply.values())
        assert drawn[language] / drawn.total() == pytest.approx(wanted, rel=0.02)


def test_smollm2_is_continued_in_three_phases(project):
    published(SMOLLM2)
    for number, text in enumerate(list(library_files().values())[:40]):
        project.write(f"manuals/{number}.md", text[:20_000])
    replay = documents(1200)
    table = {
        "text": replay,
        "url": [f"https://{n % 300}.org" for n in range(1200)],
        "score": [n % 97 for n in range(1200)],
    }
    project.write("replay/a.parquet", b""), pq.write_table(pa.table(table), project.folder / "replay/a.parquet")
    project.write("chats/a.jsonl", [{"messages": turns(text[:60], text[60:300])} for text in documents(200, 1)])
    built = follow(project, "continued-pretraining.md", "smollm2-phases.yaml")
    sizes, trained = {}, {}
    for phase in ("main", "long", "anneal"):
        rows = pq.read_table(built.folder / f"phases/{phase}/data/train-000000.parquet").to_pydict()
        sizes[phase] = sum(map(sum, rows["document_lengths"]))
        trained[phase] = sum(map(sum, rows["loss_mask"])) / sizes[phase]
    assert (sizes["main"], sizes["anneal"]) == (400_000, 50_000)
    assert trained["main"] == trained["long"] == 1 and 0.6 < trained["anneal"] < 0.95
    loader = TokenLoader(built.folder, {"main": 1024, "long": 2048, "anneal": 1024})
    assert [len(mask) for _, mask in loader.with_masks() if not mask.all()] and list(loader.phases) == list(sizes)
