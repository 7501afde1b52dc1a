"""`dedup.lines`, against counting in plain Python."""

import random
import re
from collections import Counter

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow

MENU = "Home | News | Sport\nWe use cookies.\n\n"


def cut_naively(texts, unit, min_documents, min_chars):
    def key(passage):
        lines = tuple(line.strip() for line in passage.splitlines() if line.strip())
        return lines if len("".join(lines)) >= min_chars and any(map(str.isalpha, passage)) else None

    def passages(text):
        return re.findall(r" *\S.*\n?" if unit == "line" else r"(?: *\S.*\n?)+", text)

    counts, results = Counter(one for text in texts for one in set(map(key, passages(text))) - {None}), []
    for text in texts:
        kept = ""
        for paragraph, gap in re.findall(r"(?=[\s\S])((?: *\S.*\n?)*)((?: *\n| +\Z)*)", text):
            left = "".join(one for one in passages(paragraph) if counts[key(one)] < min_documents)
            kept += left + gap if left or not paragraph else ""
        results.append(kept)
    return results


@pytest.mark.parametrize(("unit", "min_chars"), [("line", 0), ("line", 4), ("paragraph", 0)])
def test_frequent_passages_go_from_every_document(project, small_pieces, unit, min_chars):
    rng = random.Random(0)
    lines = ["".join(rng.choices("abé中1}", k=rng.randint(1, 6))) for _ in range(600)]

    def line():
        return (
            " " * rng.randint(0, 1) + lines[int(600 * rng.random() ** 3)] + rng.choice(["\n", "\r\n", "\n \n", "\n\n"])
        )

    texts = [(rng.choice(["", "\n"]) + "".join(line() for _ in range(rng.randint(1, 9))))[:-1] for _ in range(400)]
    project.write("a/a.jsonl", texts)
    built = project.build(dedup={"lines": {"unit": unit, "min_documents": 4, "min_chars": min_chars}}, sizes=TINY)
    expected = [text if text.strip() else "" for text in cut_naively(texts, unit, 4, min_chars)]
    assert built.texts() == list(filter(None, expected))
    assert built.reasons() == {row: "repeated_lines" for row, text in enumerate(expected) if not text} != {}
    assert built.manifest["line_bytes_cut"] == len("".join(texts).encode()) - len("".join(expected).encode())


def test_copies_do_not_count_and_the_cut_leaves_no_new_ones(project):
    one, two, three = documents(3)
    project.write("b/b.jsonl", [MENU + "Code."])
    sources = [{"name": "a", "files": "a/*"}, {"name": "b", "files": "b/*"}]
    lines = {"min_documents": 2, "sources": ["a"]}
    project.write(
        "a/a.jsonl", [MENU + one, MENU + two + " ", "We use cookies.\n" + two.replace(" ", "  "), three, three]
    )
    built = project.build(sources=sources, dedup={"exact": True, "lines": lines})
    assert built.texts() == [one, two + " ", three, MENU + "Code."]
    assert built.reasons() == {2: "repeated_lines", 4: "exact_duplicate"}
    with pytest.raises(CorpusError, match="dedup.lines.sources: there is no source 'c'"):
        project.build(dedup={"lines": {"sources": "c"}})


def test_substrings_are_cut_from_what_is_left(project):
    one, two = documents(2)
    project.write("a/a.jsonl", [MENU + one, MENU, MENU + two + "|" + one, one[:200]])
    project.write("a/empty.jsonl", "")
    built = project.build(dedup={"lines": {"min_documents": 3}, "substring": True})
    assert built.texts() == [one, two + "|"]
    assert built.reasons() == {1: "repeated_lines", 3: "substring_duplicate"}
    assert (built.manifest["line_bytes_cut"], built.manifest["substring_bytes_cut"]) == (3 * len(MENU), len(one) + 200)


def test_a_refresh_cuts_as_before_and_keeps_the_heldouts_text_out_of_train(project):
    texts = documents(40)
    project.write("a/a.jsonl", [MENU + text for text in texts])
    first = project.build(dedup={"exact": True, "lines": {"min_documents": 40}}, split={"validation": 1000})
    held_out = [text for text, row in zip(first.texts(), first.kept, strict=True) if row["split"]]
    project.write("a/b.jsonl", ["We use cookies.\n" + held_out[0], "We use cookies.\nNew."])
    second = project.build()
    assert sorted(second.texts()) == sorted([*texts, "New."])
    assert second.reasons() == {0: "repeated_lines"}
