"""`topics`, on texts whose subjects are known."""

import shutil
from collections import Counter

import pytest

from corpus_assets.commands.plan import mix_trial
from corpus_assets.commands.plan.plan import make_plan
from corpus_assets.errors import CorpusError
from corpus_assets.stages.context import Context
from corpus_assets.steps.corpus import topics
from corpus_assets.steps.registry import parse_corpus_step
from corpus_assets_tests.support.embeddings import SUBJECTS, about, write_model
from corpus_assets_tests.support.project import TINY, Messages, thread_workers

SECRET = "zyxsecret"


def labelled(subject, count, seed=0, ending=""):
    return [{"text": text + ending, "subject": str(subject)} for text in about(subject, count, seed, words=150)]


@pytest.fixture(autouse=True)
def three_subjects(project):
    write_model(project.folder / "model")
    project.write("a/0.jsonl", labelled(0, 30) + labelled(1, 20) + labelled(2, 10, ending=f" {SECRET}" * 9))
    project.source(keep=["subject"], group={"field": "subject"})
    project.configure(corpus_steps=[{"topics": {"model": "model", "clusters": 3}}])


def names(built):
    """The topic of each subject. It fails if a subject has two."""
    pairs = {(row["subject"], row["topic"]) for row in built.table("columns")}
    assert len(pairs) == len(dict(pairs))
    return dict(pairs)


def test_each_subject_gets_a_topic_that_its_words_name_and_the_reports_list(project):
    project.write("a/1.jsonl", [{"text": "ภาษา ไทย", "subject": "thai"}])
    built = project.materialize()
    found = names(built)
    assert found.pop("thai") == "unknown" and len(set(found.values())) == 3
    assert all(set(name.split("_")) <= set(SUBJECTS[int(subject)]) for subject, name in found.items())
    summary = built.reports["step_topics"].values["summary"]
    assert [(row["topic"], row["documents"]) for row in summary] == list(
        zip([found["0"], found["1"], found["2"], "unknown"], [30, 20, 10, 1], strict=True)
    )
    assert f"| {found['1']} | 20 |" in (built.folder / "README.md").read_text()
    assert found["1"] in (built.folder / "report.html").read_text()


def test_a_budget_a_plan_and_a_pilot_use_the_topics_of_the_last_release(project, monkeypatch):
    found = names(project.build())
    budget = {"tokens": 4000, "by": "topic", "shares": {found["1"]: 0.75, found["2"]: 0.25}}
    recipe = project.configure(budget=budget, sources=[{"name": "a", "files": "a/*", "keep": ["subject"]}])
    monkeypatch.setattr(mix_trial, "TRIAL_BYTES", 30_000)
    trial = make_plan(Context.of(recipe, thread_workers(), Messages()), False).mix
    assert trial.share and not trial.problem
    assert names(project.run(share=0.5)).items() <= found.items()
    built, tokens = project.build(), Counter()
    subjects = {row["uid"]: row["subject"] for row in built.table("columns")}
    for record in built.kept:
        tokens[subjects[record["uid"]]] += record["length"]
    assert tokens == {"1": 3000, "2": 1000}


def test_a_refresh_keeps_the_topics_without_a_work_folder_and_without_a_takedowns_words(project):
    first = project.build(outputs=[{"format": "documents"}])
    shutil.rmtree(project.folder / "out/work")
    project.write("a/1.jsonl", labelled(1, 60, seed=1))
    second = project.build(exclude={"groups": ["2"]})
    assert names(second) == {subject: names(first)[subject] for subject in "01"}
    assert second.files("provenance/decisions/") == first.files("provenance/decisions/") != {}
    assert SECRET not in (second.folder / "manifest.json").read_text()

    assert project.build(fresh=True).files("provenance/decisions/") != first.files("provenance/decisions/")
    assert len(set(names(project.build(corpus_steps=[{"topics": {"model": "model", "clusters": 1}}])).values())) == 1


def test_a_damaged_decision_stops_a_refresh(project):
    (decision,) = project.build().folder.glob("provenance/decisions/*")
    decision.unlink()
    with pytest.raises(CorpusError, match="decisions.*missing or damaged"):
        project.build(seed=5)


def test_the_sample_does_not_follow_the_pieces_or_the_memory(project, monkeypatch, request):
    whole = project.build().files("provenance/decisions/")
    monkeypatch.setattr(topics, "_LEAST_SAMPLE", 25)
    monkeypatch.setattr(topics, "_SAMPLE_PER_CLUSTER", 1)
    releases = []
    for settings in [{}, {"sizes": TINY, "workers": 3}]:
        shutil.rmtree(project.folder / "out")
        releases.append(project.build(**settings))
        request.getfixturevalue("small_pieces")
    assert releases[0].sums == releases[1].sums and releases[0].files("provenance/decisions/") != whole


def test_a_corpus_that_the_model_cannot_read_leaves_the_topics_to_a_later_build(project):
    readable = (project.folder / "a/0.jsonl").read_text()
    project.write("a/0.jsonl", [{"text": "ภาษา ไทย", "subject": "thai"}])
    assert names(project.build()) == {"thai": "unknown"}
    project.write("a/0.jsonl", readable)
    assert len(set(names(project.build()).values())) == 3


def test_a_lone_value_gives_the_steps_own_first_key():
    assert parse_corpus_step({"topics": 8}).clusters == 8
    assert parse_corpus_step({"semantic_dedup": 0.9}).threshold == 0.9


def test_it_warns_of_much_unreadable_text_and_of_sql_that_names_no_topic(project):
    known = names(project.build())["0"]
    project.write("a/1.jsonl", [{"text": "ภาษา ไทย" * (1 + number), "subject": "thai"} for number in range(20)])
    unread, misspelled = project.build(budget={"where": f"topic NOT IN ('{known}', '{known}s')"}).manifest["warnings"]
    assert "topics: its model cannot read 20 of 80 documents" in unread
    assert misspelled.endswith(f"topic '{known}s' that SQL names; did you mean {known}?")
