import itertools
import random
from unittest import mock

import numpy as np
import pytest

from corpus_assets.commands.garbage import collect
from corpus_assets.errors import CorpusError
from corpus_assets.stages.dedup import near
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import WORDS, documents, edited, jaccard, shingles

BOTH = {"exact": True, "near": True}


def test_short_texts_are_exact_copies_or_nothing(project):
    project.write("a/a.jsonl", ["red fox", "blue hen", " red\n\u00a0fox ", "Red fox"])
    built = project.build(dedup=BOTH)
    assert built.texts() == ["red fox", "blue hen", "Red fox"]
    assert [(r["reason"], r["kept_uid"], r["similarity"]) for r in built.removed] == [
        ("exact_duplicate", built.kept[0]["uid"], 1)
    ]
    assert len({row["family"] for row in built.kept}) == 3


def test_solutions_share_a_key_space_with_texts(project):
    rows = [("a", "s"), ("b", "s"), ("b", "t"), ("t", None), ("c", "a"), ("d", ""), ("e", ""), ("f", "f")]
    project.write("a/a.jsonl", [{"text": text, "solution": solution} for text, solution in rows])
    assert project.source(solution="solution").build(dedup=BOTH).texts() == ["a", "b", "d", "e", "f"]


def test_a_chain_never_removes_for_a_removed_document_but_is_one_family(project):
    a, b, c = (" ".join(WORDS[start : start + 200]) for start in (0, 15, 30))
    assert jaccard(shingles(a), shingles(c)) < 0.8 < jaccard(shingles(b), shingles(c))
    project.write("a/a.jsonl", [a, b, c])
    built = project.build(dedup=BOTH)
    assert built.texts() == [a, c] and built.kept[0]["family"] == built.kept[1]["family"]


def test_chinese_texts_that_differ_a_little_are_near_copies(project):
    text = "".join(chr(0x4E00 + number) for number in random.Random(0).choices(range(3000), k=600))
    project.write("a/a.jsonl", [text, text[:200] + "改" + text[201:400] + "变" + text[401:]])
    assert project.build(dedup=BOTH).reasons() == {1: "near_duplicate"}


@pytest.mark.slow
@pytest.mark.parametrize("threshold", [0.8, 0.6])
def test_near_dedup_equals_the_greedy_rule_on_exact_similarity(project, threshold):
    rng = random.Random(1)
    template, texts = documents(1, 5, (150, 150))[0], documents(20, 6)
    texts += [f"{template} {own}" for own in documents(120, 7, (10, 45))]  # a crowd on both sides of the threshold
    for seed in range(160):
        texts.append(edited(rng.choice(texts), rng.randint(1, 5), seed))
    project.write("a/a.jsonl", texts)
    built = project.build(dedup={"near": {"threshold": threshold}}, sizes=TINY)
    sets, survivors = list(map(shingles, texts)), []
    for row, own in enumerate(sets):
        if all(jaccard(own, sets[other]) < threshold for other in survivors):
            survivors.append(row)
    assert [row["row"] for row in built.kept] == survivors
    rows = {row["uid"]: row["row"] for row in built.kept}
    assert all(row["similarity"] == jaccard(sets[row["row"]], sets[rows[row["kept_uid"]]]) for row in built.removed)


@pytest.mark.slow
def test_families_are_the_components_of_every_relation(every_output):
    built, inputs = every_output
    rows = [
        row | inputs[row["file"], row["row"]] for row in built.kept + built.removed if row.get("reason") != "excluded"
    ]
    keys = [{" ".join(row[field].split()) for field in ("text", "solution", "raw") if field in row} for row in rows]
    groups = [(row["source"], row.get("url", "//").split("/")[2] or row.get("repo") or row["raw"]) for row in rows]
    sets, label = [shingles(row["text"]) for row in rows], list(range(len(rows)))
    for a, b in itertools.combinations(range(len(rows)), 2):
        similar = jaccard(sets[a], sets[b]) >= 0.8 and min(len(rows[a]["text"]), len(rows[b]["text"])) >= 200
        if similar or groups[a] == groups[b] or any(len(key) >= 200 for key in keys[a] & keys[b]):
            label = [label[a] if own == label[b] else own for own in label]
    assert (
        len({(own, row["family"]) for own, row in zip(label, rows, strict=True)})
        == len(set(label))
        == len({r["family"] for r in rows})
    )
    splits = {(own, row["split"]) for own, row in zip(label, built.kept, strict=False)}
    assert len(splits) == len(set(label[: len(built.kept)])) and {split for _, split in splits} == {0, 1, 2}


def cut_naively(texts, width):
    first, results, base = {}, [], 0
    for data in (text.encode() for text in texts):
        covered = set()
        for at in range(len(data) - width + 1):
            if first.setdefault(data[at : at + width], base + at) + width <= base + at:
                covered.update(range(at, at + width))
        edges = list(itertools.accumulate((len(c.encode()) for c in data.decode()), initial=0))
        results.append(
            "".join(
                c for c, a, b in zip(data.decode(), edges, edges[1:], strict=False) if not covered >= set(range(a, b))
            )
        )
        base += len(data)
    return results


@pytest.mark.parametrize("seed", range(3))
def test_substring_dedup_equals_the_naive_rule(project, small_pieces, seed):
    rng = random.Random(seed)
    phrases = ["".join(rng.choices("ab cé中丬😀", k=rng.randint(2, 25))) for _ in range(60)] + ["z" * 70]
    texts = list(dict.fromkeys("x" + "".join(rng.choices(phrases, k=rng.randint(1, 6))) for _ in range(120)))
    project.write("a/a.jsonl", texts)
    built, expected = project.build(dedup={"substring": {"min_bytes": 20}}, sizes=TINY), cut_naively(texts, 20)
    assert built.texts() == [text for text in expected if text.strip()]
    assert (
        built.reasons() == {row: "substring_duplicate" for row, text in enumerate(expected) if not text.strip()} != {}
    )


@pytest.mark.parametrize(("prefer", "survivors"), [(None, [0, 4]), ("score desc", [2, 4]), ("score", [1, 5])])
def test_the_preferred_copy_survives_and_counts_its_copies(project, prefer, survivors):
    one, other = documents(2, words=(200, 200))
    texts, scores = [one, one, edited(one, 1), edited(one, 1), other, other], [None, 1.0, 9.0, 5.0, 3.0, 2.0]
    project.write("a/a.jsonl", [{"text": text, "score": score} for text, score in zip(texts, scores, strict=True)])
    built = project.source(keep=["score"]).build(dedup={"exact": True, "near": True, "prefer": prefer})
    assert [(row["row"], row["cluster_size"]) for row in built.kept] == list(zip(survivors, [4, 2], strict=True))


def test_preferring_by_an_unknown_column_names_the_known_ones(project):
    project.write("a/a.jsonl", [{"text": "some text", "score": 1}])
    with pytest.raises(CorpusError, match="dedup.prefer: .*'scor'.*score"):
        project.source(keep=["score"]).build(dedup={"exact": True, "prefer": "scor desc"})


def test_a_refresh_joins_only_the_clusters_that_changed_and_decides_as_from_an_empty_work_folder(project):
    texts = documents(60)
    project.write("a/1.jsonl", texts + [edited(text, 1, seed) for text in texts[:20] for seed in (1, 2)])
    project.build(dedup={"exact": True, "near": True})
    collect(project.configure(), None, lambda _: None)
    project.write("a/0.jsonl", [edited(texts[0], 1, 3), edited(texts[59], 1)])  # these come first, and so survive
    with mock.patch.object(near, "join_similar", wraps=near.join_similar) as join:
        refreshed = project.build()
    assert [np.diff(call.args[1]).tolist() for call in join.call_args_list] == [[4, 2]]
    anew = project.build(output="anew")
    assert refreshed.removed == anew.removed and refreshed.reasons()[59] == "near_duplicate"
