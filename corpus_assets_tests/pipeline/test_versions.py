"""Raising one version, and changing nothing else, runs exactly its dependents again under a new release id."""

import copy
import shutil

import pyarrow.compute as pc
import pytest

from corpus_assets.defs.graph import graph_of
from corpus_assets.outputs.formats.megatron import MegatronOutput
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.readers.registry import readers
from corpus_assets.runtime.store import Entry
from corpus_assets.steps.dedup.lines import Lines
from corpus_assets.steps.dedup.substring import Substring
from corpus_assets.steps.registry import CORPUS_STEPS, STEPS
from corpus_assets_tests.support.project import Project
from corpus_assets_tests.support.text import documents

SPLITS = {"family_splits", "token_binaries", "verification_report"}
TOKENS = {"document_tokens", "step_rank"} | SPLITS
DEDUP = {"dedup_clusters", "source_families", "tokenizer"} | TOKENS
CLEANING = {"cleaned_text"} | DEDUP
SAME_TEXT = {"document_tokens"}  # ids are named by their text, which a raised version alone leaves as it was
pytestmark = pytest.mark.slow

FIM = ["<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>"]


@pytest.fixture(scope="module")
def first(tmp_path_factory, tokenizer_file):
    project = Project(tmp_path_factory.mktemp("versions"), tokenizer_file)
    project.write("a/a.jsonl", documents(60))
    built = project.materialize(
        steps=["secrets", {"min_chars": 10}, {"max_chars": {"limit": 10, "annotate": True}}, "fim"],
        dedup={"exact": True, "lines": True, "substring": True},
        corpus_steps=[{"rank": "chars"}],
        tokenizer={"train": "bpe", "vocab_size": 400, "special_tokens": FIM},
        split={"validation": 1000},
    )
    return project, built


@pytest.fixture
def rebuild(first, project, monkeypatch):
    """Build a copy of the first build's folder afresh. Return the release, and the stages that wrote anything."""
    shutil.copytree(first[0].folder, project.folder, symlinks=True, dirs_exist_ok=True)
    project.settings = copy.deepcopy(first[0].settings)
    running, wrote, run, create = [], set(), Build.run, Entry.create
    monkeypatch.setattr(Build, "run", lambda build, stage, keys: running.append(stage.name) or run(build, stage, keys))
    monkeypatch.setattr(Entry, "create", lambda *given: wrote.add(running[-1]) or create(*given))

    def build():
        built = project.materialize(fresh=True)  # or the old release's heldouts and tokenizer would be new inputs
        return built, wrote | (
            {"token_binaries"} if "unchanged since" not in built.reports["token_binaries"].values else set()
        )

    return build


def test_with_no_version_raised_nothing_runs(first, rebuild):
    built, ran = rebuild()
    assert (built.manifest["id"], ran) == (first[1].manifest["id"], set())


@pytest.mark.parametrize(
    ("plugin", "dependents"),
    [
        (lambda: readers()["json"], CLEANING - SAME_TEXT),
        (lambda: STEPS["secrets"], CLEANING - SAME_TEXT),
        (lambda: STEPS["min_chars"], CLEANING - SAME_TEXT),
        (lambda: STEPS["max_chars"], CLEANING - SAME_TEXT),
        (lambda: Lines, DEDUP - SAME_TEXT),
        (lambda: Substring, DEDUP - SAME_TEXT),
        (lambda: STEPS["fim"], TOKENS),
        (lambda: CORPUS_STEPS["rank"], {"step_rank"} | SPLITS),
        (lambda: MegatronOutput, {"token_binaries", "verification_report"}),
    ],
    ids=["reader", "mapper", "filter", "annotator", "lines", "substring", "encoding", "corpus step", "output"],
)
def test_a_plugins_version_reruns_its_dependents(first, rebuild, monkeypatch, plugin, dependents):
    monkeypatch.setattr(plugin(), "version", 99)
    built, ran = rebuild()
    assert ran == dependents and built.manifest["id"] != first[1].manifest["id"]


@pytest.mark.parametrize(
    ("stage", "dependents"),
    [
        (stages.raw_sources, CLEANING),
        (stages.cleaned_text, CLEANING),
        (stages.dedup_clusters, DEDUP),
        (stages.source_families, DEDUP - {"dedup_clusters"}),
        (stages.tokenizer, {"tokenizer"} | TOKENS),
        (stages.document_tokens, TOKENS),
        (stages.family_splits, SPLITS),
        (stages.token_binaries, SPLITS - {"family_splits"}),
        (stages.verification_report, SPLITS - {"family_splits"}),  # a new release needs its own files
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_stages_version_reruns_its_dependents(first, rebuild, project, monkeypatch, stage, dependents):
    recipe = project.configure()

    def code_versions():
        return {asset.name: asset.definition(recipe).code_versions_by_key for asset in graph_of(recipe)}

    before = code_versions()
    monkeypatch.setitem(vars(stage), "version", 99)
    assert {name for name, version in code_versions().items() if version != before[name]} == {stage.name}
    built, ran = rebuild()
    assert ran == dependents and built.manifest["id"] != first[1].manifest["id"]


def test_an_asset_makes_its_data_again_when_the_work_folder_has_lost_it(first, rebuild, project):
    shutil.rmtree(project.folder / "out/work/cache/tokens")
    built = project.materialize()
    assert built.manifest["id"] == first[1].manifest["id"] and built.processed("document_tokens") > 0
    assert list(project.folder.glob("out/work/cache/tokens/*/values.npy"))


@pytest.mark.parametrize("fresh", [False, True])
def test_a_corrected_step_reaches_the_release(project, monkeypatch, fresh):
    project.write("a/a.jsonl", ["the key is 1234"])
    assert project.materialize(steps=["line_ends"]).texts() == ["the key is 1234"]
    monkeypatch.setattr(STEPS["line_ends"], "edit", lambda _, texts: pc.replace_substring(texts, "1234", "gone"))
    monkeypatch.setattr(STEPS["line_ends"], "version", 99)
    assert project.materialize(fresh=fresh).texts() == ["the key is gone"]
