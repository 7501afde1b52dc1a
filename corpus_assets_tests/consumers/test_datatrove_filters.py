"""The four quality filters beside datatrove's, at its defaults, on real text."""

import pytest
from datatrove.data import Document

from benchmarks.curation.datatrove_filters import FILTERS, RememberedWords
from corpus_assets_tests.support.steps import ENGLISH, applied, library_files, manual_sections


@pytest.fixture(scope="module")
def texts():
    return [ENGLISH, *manual_sections(), *(text[:1500] for text in library_files().values())]


@pytest.fixture(scope="module")
def their_texts(texts):
    """By filter, what is left of each text, or None."""
    words = RememberedWords()
    steps, left = {name: kind(language=words) for name, kind in FILTERS.items()}, {name: [] for name in FILTERS}
    for text in texts:
        for name, step in steps.items():
            document = Document(text, "")
            kept = step.filter(document) is True
            left[name].append(document.text if kept else None)
    return left


@pytest.mark.parametrize("name", FILTERS)
def test_verdicts_and_edits_agree(name, texts, their_texts):
    result = applied(name, texts)
    ours = [None if detail else text for text, detail in zip(result["text"], result["_removal"], strict=True)]
    assert 10 < ours.count(None) < len(texts) - 10
    assert sum(one == other for one, other in zip(ours, their_texts[name], strict=True)) >= 0.98 * len(texts)
