"""Checks that the manual agrees with the code: its reference of keys, its recipes and its links."""

import re
from pathlib import Path

import pytest
import yaml

from corpus_assets.recipe.model import Recipe
from corpus_assets.settings import Section
from docs import generate_keys

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class HalfDescribed(Section):
    described: int = 1
    """A description
    on two lines."""
    bare: int = 2


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors_in(page):
    return {generate_keys.anchor(heading) for heading in re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)}


def test_the_reference_of_keys_is_current():
    assert generate_keys.PAGE.read_text("utf-8") == generate_keys.render_page(), "run python docs/generate_keys.py"


def test_a_key_without_a_description_is_refused():
    assert generate_keys.description(HalfDescribed, "described") == "A description on two lines."
    with pytest.raises(ValueError, match="HalfDescribed.bare has no description"):
        generate_keys.description(HalfDescribed, "bare")


@each_page
def test_relative_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_in(target), link


@each_page
def test_whole_recipes_are_valid(page):
    for recipe in re.findall(r"^```yaml\n(name: .*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        Recipe.model_validate(yaml.safe_load(recipe))


def test_the_recipe_for_kubernetes_is_valid():
    Recipe.model_validate(yaml.safe_load((ROOT / "examples/kubernetes/recipe.yaml").read_text("utf-8")))
