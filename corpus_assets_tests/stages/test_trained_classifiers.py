"""`classify.train`, through whole builds."""

import random
import shutil

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from corpus_assets.commands.inspect.release_diff import compare_releases
from corpus_assets.commands.plan.plan import make_plan
from corpus_assets.defs.graph import graph_of
from corpus_assets.errors import CorpusError
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.stages.classifiers import examples, labels
from corpus_assets.stages.classifiers.diagnosis import quality
from corpus_assets.stages.context import Context
from corpus_assets.steps.support.ngram_model import NgramModel
from corpus_assets_tests.support.models import SMOLLM2, published
from corpus_assets_tests.support.project import Messages, thread_workers
from corpus_assets_tests.support.text import documents, prose

MODEL = "provenance/classifiers/a_quality.npz"
TELLING = ["theorem", "доказательство", "प्रमेय"]


def scholarly(count, seed, words=(60, 140)):
    rng = random.Random(seed)
    return [
        " ".join(f"{prose(rng, 8)} {rng.choice(TELLING)}" for _ in range(rng.randint(*words) // 9))
        for _ in range(count)
    ]


def train(**settings):
    return {"classify": {"train": settings or {"positive": "good/*"}, "column": "quality"}}


def scores(built):
    return dict(pl.read_parquet(built.folder / "documents/train-*.parquet").select("text", "quality").iter_rows())


def report(built):
    return built.manifest["classifiers"][0]["report"]


def raising(built):
    return [row["raises the score"] for row in built.reports["classifier_a_quality"].values["telling n-grams"]]


@pytest.fixture
def project(project):
    project.wanted = scholarly(30, 1)
    project.write("a/0.jsonl", documents(200) + project.wanted)
    project.write("good/0.jsonl", scholarly(40, 2))
    project.configure(tokenizer=None, outputs=[{"format": "documents"}])
    return project.source(steps=[train()])


def top(built, count=30):
    found = scores(built)
    return set(sorted(found, key=found.get)[-count:])


def test_documents_like_the_examples_score_highest_and_the_asset_says_why(project):
    built = project.materialize()
    assert top(built) == set(project.wanted) and not built.manifest["warnings"]
    assert set(raising(built)[:3]) == set(TELLING)
    assert report(built)["examples"] == {"positive": 40, "negative": 230} and report(built)["quality"]["AUC"] > 0.9
    shown = built.reports["classifier_a_quality"].values["documents"]
    assert {(row["place"], any(word in row["text"] for word in TELLING)) for row in shown} == {
        ("top", True),
        ("middle", False),
        ("bottom", False),
    }
    assert MODEL in (built.folder / "report.html").read_text() and MODEL in (built.folder / "README.md").read_text()
    recipe = project.configure()
    deps = {asset.name: [key.to_user_string() for key in asset.deps(recipe)] for asset in graph_of(recipe)}
    assert deps["classifier_a_quality"] == ["test/raw_sources", "test/examples/a_quality"]
    assert "test/classifier_a_quality" in deps["cleaned_text"]


def test_training_repeats_and_a_pilot_and_another_recipe_get_the_same_model(project, monkeypatch):
    monkeypatch.setattr(examples, "FIRST_BYTES", 5000)  # so that the sample takes several rounds
    project.source(steps=[train(positive="good/*", sample=100)])
    pilot, first = project.run(share=0.5), project.build()
    assert report(first)["examples"]["negative"] == 100
    model, checksums, expected = (
        (first.folder / MODEL).read_bytes(),
        (first.folder / "SHA256SUMS").read_text(),
        scores(first),
    )
    assert (pilot.folder / MODEL).read_bytes() == model
    shutil.rmtree(project.folder / "out")
    again = project.build(workers=2, partitions=3)
    assert (again.folder / "SHA256SUMS").read_text() == checksums
    loading = project.source(steps=[{"classify": {"model": f"out/latest/{MODEL}", "column": "quality"}}])
    assert scores(loading.build(output="other")) == expected


def test_a_refresh_keeps_the_model_until_its_examples_change(project):
    first = project.materialize()
    project.write("a/1.jsonl", documents(100, seed=5))
    second = project.materialize()
    assert scores(first).items() <= scores(second).items() and second.processed("cleaned_text") == 1
    assert raising(second) == raising(first)
    shutil.rmtree(project.folder / "out/work")
    (project.folder / "good").rename(project.folder / "best")
    renamed = project.build(sources=[{"name": "b", "files": "a/*", "steps": [train(positive="best/*")]}])
    assert scores(renamed) == scores(second)
    project.write("best/1.jsonl", scholarly(10, 3))
    retrained = project.build()
    assert report(retrained)["examples"] == {"positive": 50, "negative": 330}
    comparisons = [(first, second), (renamed, retrained)]
    found = [compare_releases(*(ReleaseFolder.open(built.folder) for built in pair)) for pair in comparisons]
    assert [comparison.retrained_classifiers for comparison in found] == [[], ["b_quality"]]
    (project.latest().folder / MODEL.replace("a_", "b_")).write_bytes(b"")
    with pytest.raises(CorpusError, match="b_quality.npz: it is missing or damaged"):
        project.build()


def test_sampled_documents_are_not_ranked_below_like_ones_that_come_later(project):
    project.write("a/0.jsonl", documents(400))
    project.build()
    project.write("a/1.jsonl", later := documents(400, seed=5))
    assert len(top(project.build(), 160) & set(later)) / 160 < 0.6


def test_adding_a_classifier_leaves_the_results_of_earlier_steps_current(project):
    before = project.source(steps=["pii"]).stage("cleaned_text")
    after = project.source(steps=["pii", train()]).stage("cleaned_text")
    (piece,) = after.raw.pieces
    assert after.cleaner.steps_of(piece)[0].result.key == before.cleaner.steps_of(piece)[0].result.key


def test_examples_pass_through_their_own_steps_and_the_sample_through_the_earlier_ones(project):
    for number, text in enumerate(scholarly(20, 4)):
        project.write(f"pages/{number}.html", f"<html><body><article><p>{text}</p></article></body></html>")
    project.write("a/1.jsonl", ["too short"])
    steps = [{"min_chars": 20}, train(positive="pages", steps=["html"])]
    built = project.source(steps=steps).materialize()
    assert report(built)["examples"] == {"positive": 20, "negative": 230} and "<" not in raising(built)


def test_copies_count_once_and_a_positive_is_never_a_negative(project):
    project.write("good/0.jsonl", project.wanted * 2 + [" " + project.wanted[0]])
    assert report(project.build())["examples"] == {"positive": 30, "negative": 200}


def test_given_negatives_take_the_place_of_the_sample(project):
    project.write("bad.jsonl", documents(50, seed=9))
    built = project.source(steps=[train(positive="good/*", negative="bad.jsonl")]).build()
    assert report(built)["examples"] == {"positive": 40, "negative": 50} and top(built) == set(project.wanted)


def test_scored_examples_give_scores_on_their_scale(project):
    rows = [f"{text}, 4" for text in scholarly(60, 6)] + [f"{text},1" for text in documents(60, 7)] + ["unscored,"]
    project.write("scored.csv", "\n".join(["body,grade", *rows]))
    built = project.source(steps=[train(files="scored.csv", score="grade", text="body")]).build()
    assert report(built)["examples"] == {"scored": 120} and top(built) == set(project.wanted)
    assert all(
        2.5 < score < 4.5 if text in project.wanted else 0.5 < score < 2.5 for text, score in scores(built).items()
    )


def test_a_costly_step_scores_only_the_sample_and_only_once(project, monkeypatch):
    shutil.copy(project.build().folder / MODEL, project.folder / "teacher.npz")
    given, run_once = [], labels.run_once
    monkeypatch.setattr(
        labels, "run_once", lambda steps, texts, columns: given.append(len(texts)) or run_once(steps, texts, columns)
    )
    project.source(steps=[train(steps=[{"classify": "teacher.npz"}], score="score", sample=150)])
    make_plan(Context.of(project.configure(budget={"where": "quality > 0.1"}), thread_workers(), Messages()), False)
    project.run(share=0.5)
    built = project.build(budget=None)
    assert sum(given) == 150 and len(top(built) & set(project.wanted)) >= 28


def test_one_classifier_serves_all_sources_and_warns_if_it_only_tells_them_apart(project):
    project.write("b/0.jsonl", [text.upper() for text in documents(60, 8)])
    project.write("good/0.jsonl", [text.upper() for text in documents(40, 9)])
    sources = [{"name": "a", "files": "a/*", "steps": ["pii"]}, {"name": "b", "files": "b/*"}]
    built = project.build(sources=sources, steps=[train()])
    assert [entry["name"] for entry in built.manifest["classifiers"]] == ["quality"]
    assert report(built)["examples"]["negative"] == 290
    assert any("source alone explains" in warning for warning in built.manifest["warnings"])


def test_it_warns_if_length_explains_the_score(project):
    project.write("a/0.jsonl", documents(300, words=(3, 60)))
    project.write("good/0.jsonl", documents(100, seed=3, words=(400, 500)))
    assert any("length alone explains" in warning for warning in project.build().manifest["warnings"])


def test_it_warns_of_examples_that_teach_nothing_or_cannot_be_read(project):
    file = project.write("good/0.jsonl", documents(100, seed=3))
    file.write_text(file.read_text() + "{broken\n")
    unreadable, weak = project.build().manifest["warnings"]
    assert "good/0.jsonl, row 100" in unreadable and "its AUC on examples that it did not train on is only" in weak
    file.rename(file.with_name("renamed.jsonl"))
    assert "good/renamed.jsonl" in project.build(fresh=True).manifest["warnings"][0]


def test_it_warns_of_positives_in_a_screen_that_is_added_later(project):
    project.build()
    project.write("exam.jsonl", scholarly(40, 2)[:3])
    built = project.materialize(screen=[{"name": "exam", "files": "exam.jsonl"}])
    assert built.reports["classifier_a_quality"].values["model"].startswith("kept from")
    assert any("3 of its 40 examples hold an item of the screen exam" in text for text in built.manifest["warnings"])


def test_nothing_of_an_excluded_group_is_quoted(project):
    project.write(
        "a/1.jsonl", [{"text": f"{text} Quarrington" * 9, "site": "bad"} for text in documents(60, 4, (3, 6))]
    )
    first = project.source(steps=[train()], group={"field": "site"}).materialize()
    assert "Quarrington" in str(first.reports["classifier_a_quality"].values)
    built = project.materialize(exclude={"groups": ["bad"]})
    assert "Quarrington" not in str([built.reports["classifier_a_quality"].values, built.messages])
    assert not [file for file in built.folder.rglob("*.*") if b"Quarrington" in file.read_bytes()]


def test_it_is_trained_again_for_other_earlier_steps_or_another_source(project):
    def model(**settings):
        built = project.build(**settings)
        return (built.folder / built.manifest["classifiers"][0]["file"]).read_bytes()

    project.write("b/0.jsonl", documents(100, seed=8))
    a, b = {"name": "a", "files": "a/*"}, {"name": "b", "files": "b/*"}
    first = model(sources=[a], steps=[train()])
    assert model(sources=[a, b | {"steps": ["pii"]}]) == first
    second = model(sources=[a | {"steps": [{"min_chars": 600}]}])
    assert first != second != model(sources=[b | {"steps": [{"min_chars": 600}]}])


@pytest.mark.slow
def test_chats_are_drawn_as_they_are_scored(project):
    turns = [[{"role": "user", "content": text}, {"role": "assistant", "content": "ok"}] for text in documents(60)]
    project.write("a/0.jsonl", [{"text": messages} for messages in turns])
    published(SMOLLM2)
    project.configure(tokenizer={"load": SMOLLM2})
    shown = project.source(steps=[train()], chat="tokenizer").run(["raw_sources", "classifier_a_quality"])
    assert shown["classifier_a_quality"].values["documents"][0]["text"].startswith("<|im_start|>")


def test_cleaning_names_the_classifier_that_is_missing(project):
    with pytest.raises(CorpusError, match="test/classifier_a_quality is missing or stale"):
        project.run(["raw_sources", "cleaned_text"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"positive": "nowhere/*"}, "classify.train.positive: no file matches nowhere"),
        ({"positive": "few.jsonl"}, "positive: it gives 3 distinct documents, of 10 needed"),
        ({"positive": "empty.jsonl"}, "positive: it gives 0 distinct documents"),
        ({"positive": "a/*"}, "sample: it gives 0 distinct documents"),
        ({"positive": "good/*", "text": "body"}, "good/0.jsonl: no record has the field 'body'"),
        ({"positive": "good/*", "format": "jsno"}, "classify.train.format"),
        ({"files": "graded.jsonl", "score": "grad"}, "no example has 'grad'; did you mean grade"),
        ({"files": "graded.jsonl", "score": "grade"}, "with 1 different values"),
        ({"files": "graded.jsonl", "score": "label"}, "'label' is not a number"),
        ({"files": "graded.jsonl"}, "give positive, or files and score"),
        ({"positive": "good/*", "steps": [train()]}, "another `train`"),
    ],
)
def test_mistakes_are_named(project, settings, message):
    project.write("few.jsonl", documents(3))
    project.write("empty.jsonl", "")
    project.write("graded.jsonl", [{"text": text, "grade": 1, "label": "good"} for text in documents(30)])
    with pytest.raises(CorpusError, match=message):
        project.source(steps=[train(**settings)]).build()


def test_a_damaged_or_later_model_is_named(tmp_path):
    file = tmp_path / "model.npz"
    NgramModel.rounded(np.ones(1 << 20), 0, False).write(file)
    whole = file.read_bytes()
    for damaged in (b"", whole[:100_000], whole[:5000] + b"x" + whole[5001:]):
        file.write_bytes(damaged)
        with pytest.raises(CorpusError, match="no whole model"):
            NgramModel.read(file)
    np.savez(file, format=2)
    with pytest.raises(CorpusError, match="upgrade"):
        NgramModel.read(file)


def test_the_auc_is_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.random(300) < 0.2
    tied = np.round(rng.random(300) + truth / 3, 1)
    assert quality(tied, truth)["AUC"] == pytest.approx(roc_auc_score(truth, tied))
