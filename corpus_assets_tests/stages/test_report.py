"""report.html, as a reader sees it."""

import re

import pytest

from corpus_assets_tests.support.text import documents

NAMES = [f"a_source_with_a_name_that_goes_on_and_on_and_on_{number}" for number in range(12)]
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll('svg text')]
    .filter(text => text.textContent && text.getBoundingClientRect().width)
    .map(text => parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a))"""


@pytest.mark.slow
def test_twelve_long_names_are_whole_and_the_charts_legible_on_a_phone(project, page):
    for number in range(12):
        project.write(f"{number}.jsonl", documents(3, number))
    built = project.build(sources=[{"name": name, "files": f"{n}.jsonl"} for n, name in enumerate(NAMES)])
    page.goto((built.folder / "report.html").as_uri())
    for width in (1300, 375):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".legend li").all_inner_texts() == NAMES
        assert page.evaluate(SMALLEST_TEXT) >= 11 and page.evaluate("document.documentElement.scrollWidth") <= width
    assert len({key.get_attribute("style") for key in page.locator(".legend .key").all()}) == 12


def test_the_wording_is_true_of_one_document_with_short_copies(project):
    project.write("a/a.jsonl", ["one short text of a few words"] * 3)
    built = project.build(
        dedup={"exact": True}, outputs=[{"format": "flat"}, {"format": "llmc", "tokens_per_shard": 4}]
    )
    report, card = ((built.folder / name).read_text() for name in ("report.html", "README.md"))
    assert "has 1 document in 1 family." in report and not re.search(r"\b1 (documents|families)", report + card)
    files = len(list(built.folder.glob("llmc/*train*.bin")))
    assert files > 1 and f"llmc output has {files} train files" in report and "flat output has 1 train file," in report
    assert str(built.kept[0]["family"]) not in report.replace(",", "")
    assert built.manifest["counts"]["largest_families"][0]["sources"] == ["a"]


@pytest.mark.slow
def test_the_notes_on_validation_small_give_the_real_cause_and_say_if_it_has_no_files(project, every_output):
    project.write("a/a.jsonl", documents(40))
    project.write("b.jsonl", [{"text": text, "repo": "one"} for text in documents(20, 1)])
    sources = [{"name": "a", "files": "a/*"}, {"name": "b", "files": "b.jsonl", "group": {"field": "repo"}}]
    split = {"validation": 3000, "validation_small": 1500}
    built = project.build(sources=sources, split=split, outputs=[{"format": "flat"}])
    report = (built.folder / "report.html").read_text()
    assert re.search(r"validation-small has 0 of .* from b: validation has no more of it", report)
    assert "No output of this release has files for it" in report
    assert "No output of" not in (every_output[0].folder / "report.html").read_text()
