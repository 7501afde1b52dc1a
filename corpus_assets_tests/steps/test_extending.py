"""The guide's examples. Its reader and its output are run with the others of their kind."""

import shutil
import sys
from pathlib import Path

import pytest

from corpus_assets.plugins import Registry
from corpus_assets.steps import filters, registry
from corpus_assets.steps.protocol import Operator

ROOT = Path(__file__).parents[2]
FILTERS = ROOT / "examples/plugins/filters"


@pytest.fixture
def among_the_filters(monkeypatch):
    monkeypatch.setattr(filters, "__path__", [*filters.__path__, str(FILTERS)])
    monkeypatch.setattr(registry, "STEPS", Registry(Operator, "step", filters.__name__))
    yield
    sys.modules.pop(f"{filters.__name__}.shouting", None)


@pytest.mark.parametrize("name", ["shouting", "shouting:Shouting"])
def test_the_example_filter_removes_or_annotates(project, among_the_filters, name):
    shutil.copy(FILTERS / "shouting.py", project.folder)
    project.write("a/a.jsonl", ["Quiet please", "ÉCOUTEZ moi", "1234"])
    (removed,) = project.build(steps=[{name: {"limit": 0.3}}]).removed
    assert (removed["row"], removed["reason"], removed["detail"]) == (1, name.rpartition(":")[2], "capitals 0.7 > 0.3")
    assert project.build(steps=[{name: {"annotate": True}}], where="capitals > 0").reasons() == {2: "filtered"}


def test_the_guide_shows_the_examples_as_they_are():
    examples, guide = list(ROOT.glob("examples/plugins/*/*.py")), (ROOT / "docs/extending.md").read_text()
    examples.append(ROOT / "corpus_assets/steps/corpus/rank.py")
    assert len(examples) == 5 and all(example.read_text() in guide for example in examples)
