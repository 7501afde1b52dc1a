"""A source's `join`, against a loop in plain Python."""

import random

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.project import ORDINARY, TINY
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow


def runs_of(rows, entries, max_chars):
    runs = []
    for number, row in enumerate(rows):
        if isinstance(row["text"], str) and row["text"]:
            last = rows[runs[-1][-1]] if runs and len(runs[-1]) < entries else None
            fits = last and last["book"] == row["book"] and max(len(last["text"]), len(row["text"])) <= max_chars
            runs += [[*(runs.pop() if fits else []), number]]
    return runs


@pytest.mark.parametrize(("entries", "max_chars", "sizes"), [(3, 28, TINY), (200, 99, TINY), (4, 20, ORDINARY)])
def test_runs_end_with_their_count_their_group_and_at_long_records(project, entries, max_chars, sizes):
    rng = random.Random(entries)
    texts = [f"{number} " + "é" * rng.randint(1, 28) for number in range(700)]
    texts[100:200] = [""] * 100
    rows = [{"text": rng.choices([text, "", {}], [20, 1, 1])[0], "book": at // 310} for at, text in enumerate(texts)]
    project.write("a/a.jsonl", rows)
    project.write("a/b.jsonl", [{"text": "another file", "book": 2}])
    join = {"entries": entries, "max_chars": max_chars, "separator": " | "}
    built = project.source(join=join, group={"field": "book"}, max_unreadable=1).build(sizes=sizes)
    runs = runs_of(rows, entries, max_chars)
    assert built.texts() == [" | ".join(rows[row]["text"] for row in run) for run in runs] + ["another file"]
    assert [row["row"] for row in built.kept[:-1]] == [run[0] for run in runs]
    joined = sorted(row for row, reason in built.reasons().items() if reason == "joined")
    assert joined == [row for run in runs for row in run[1:]]


def test_a_count_alone_joins_lines_and_cannot_change_under_frozen_heldouts(project):
    lines = documents(101, words=(5, 9))
    project.write("a/a.txt", "\n".join(lines))
    built = project.source(separator="line", join=2).build(split={"validation": 200})
    assert built.texts() == ["\n".join(lines[at : at + 2]) for at in range(0, 101, 2)]
    with pytest.raises(CorpusError, match="join of source a: it has changed"):
        project.source(separator="line", join=3).build()
