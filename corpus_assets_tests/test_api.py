import json
import sys

import polars as pl
import pytest

import corpus_assets
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow

SCRIPT = """
import corpus_assets

print("started")
try:
    corpus_assets.build("missing.yaml")
except corpus_assets.CorpusError as error:
    print(error)
release = corpus_assets.build("recipe.yaml", workers=2)
print(release.path, release.documents().collect().height)
"""


def test_a_script_with_no_main_guard_builds_and_runs_once(project):
    project.write("a/a.jsonl", documents(9))
    project.write("script.py", SCRIPT)
    project.configure(partitions=1)
    started, refused, built = project.command("script.py", program=[sys.executable]).stdout.splitlines()
    assert started == "started" and refused.startswith("missing.yaml: ") and built == f"{project.latest().folder} 9"


def test_a_release_gives_its_manifest_and_its_tables(every_output):
    built = every_output[0]
    release = corpus_assets.open_release(built.folder.parents[1])
    assert release.path == built.folder and release.manifest == json.loads((built.folder / "manifest.json").read_text())
    assert isinstance(release.documents(), pl.LazyFrame) and release.documents().collect().to_dicts() == built.kept
    assert release.removed().collect().to_dicts() == built.removed
    with pytest.raises(corpus_assets.CorpusError, match="give a release's folder"):
        corpus_assets.open_release(built.folder / "tokenizer")


def test_importing_the_package_loads_no_library(project):
    program = "import sys, corpus_assets; print(*sys.modules)"
    loaded = project.command("-c", program, program=[sys.executable]).stdout.split()
    assert not {"dagster", "numba", "pyarrow", "polars", "pydantic"} & set(loaded)
