"""Phases and mixes, with the outputs, commands and later builds that they meet."""

import json
import shutil
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from corpus_assets.cli.explain import explain
from corpus_assets.cli.trainer_config import trainer_config
from corpus_assets.commands.plan import mix_trial
from corpus_assets.commands.plan.plan import make_plan
from corpus_assets.errors import CorpusError
from corpus_assets.stages.context import Context
from corpus_assets.stages.verify.verification import verify
from corpus_assets_tests.support.damage import damaged, described, first, in_shares, problems, rows
from corpus_assets_tests.support.explorer import exploring
from corpus_assets_tests.support.mix_reference import copies_in
from corpus_assets_tests.support.phased import PHASES, phased, write_records
from corpus_assets_tests.support.project import TINY, Messages, Project, thread_workers
from corpus_assets_tests.support.text import documents

OUTPUTS = [
    {"format": "megatron", "shards": 2},
    {"format": "parquet"},
    {"format": "parquet", "path": "fitted", "pack": {"length": 128, "method": "best-fit"}, "labels": True},
    {"format": "parquet", "path": "packed", "pack": {"length": 128}, "labels": True},
    {"format": "flat"},
    {"format": "nanotron", "shards": 2, "tokenizer_name": "x"},
    {"format": "llmc"},
    {"format": "documents"},
]
STRATA = "provenance/strata.parquet"


@pytest.fixture(scope="module")
def built(tmp_path_factory, tokenizer_file):
    project = phased(Project(tmp_path_factory.mktemp("phases"), tokenizer_file), outputs=OUTPUTS)
    built = project.build(clean={"min_chars": 170})
    built.project = project
    return built


def tokens_in(built, phase):
    return sum(map(sum, copies_in(built.folder / "phases" / phase).values()))


def plan_of(project, **settings):
    return make_plan(Context.of(project.configure(**settings), thread_workers(), Messages()), False).mix


def test_every_format_has_each_phase_in_its_folder_and_the_heldouts_at_the_top(built):
    assert [tokens_in(built, name) for name in ("main", "anneal")] == [30_000, 4000]
    assert not (built.folder / "train").exists() and (built.folder / "validation/web.bin").exists()
    for name in ("main", "anneal", "long"):
        folder, tokens = built.folder / "phases" / name, tokens_in(built, name)
        assert sum(map(len, built.parquet_rows(folder=f"phases/{name}/data"))) == tokens
        assert (folder / "flat/train.bin").stat().st_size == 2 * tokens
        assert sum(file.stat().st_size for file in folder.glob("nanotron/train/*.ds")) == 2 * tokens
        uids = pq.read_table(folder / "documents/train-000000.parquet")["uid"].to_pylist()
        assert Counter(uids) == {uid: len(lengths) for uid, lengths in copies_in(folder).items()}
    assert verify(in_shares(built.folder), built.folder, deep=True).passed


def test_a_narrow_phase_gets_documents_that_no_other_has_used_while_some_are_unused(built):
    ranks = {row["uid"]: row["score_rank"] for row in built.table("columns")}
    sources, anneal = {row["uid"]: row["source"] for row in built.kept}, copies_in(built.folder / "phases/anneal")
    assert all(ranks[uid] >= 0.7 or sources[uid] for uid in anneal)
    assert sum(sum(lengths) for uid, lengths in anneal.items() if sources[uid]) == 1600
    english = {row["uid"] for row in built.table("columns") if row["language"] == "en"}
    assert "over_budget" in built.manifest["counts"]["removed"]
    assert not anneal.keys() & english & copies_in(built.folder / "phases/main").keys()


def test_the_mix_is_shown_wherever_the_release_is(built):
    (main, *_), card = built.manifest["mix"], (built.folder / "README.md").read_text()
    tamil = first(main["strata"], name=["ta"])
    assert tamil["share"] == pytest.approx(tamil["supply"] ** 0.3 / sum(one["supply"] ** 0.3 for one in main["strata"]))
    cells = [f"{tamil['supply']:,}", f"{tamil['share']:.2%}", f"{tamil['tokens'] / 30_000:.2%}"]
    cells.append(f"{tamil['tokens'] / tamil['supply']:.2f}")
    assert f"| ta | {' | '.join(cells)} |" in card and "config_name: anneal" in card
    assert '<td class="n">'.join(["ta", *cells]) in (built.folder / "report.html").read_text()
    row = first(built.table("phases"), phase="main", copies=2)
    story = CliRunner().invoke(explain, [str(built.folder), str(row["uid"])]).output
    assert "main: 2 copies, in the stratum" in story and "phases/" in story
    printed = (
        CliRunner().invoke(trainer_config, [str(built.folder), "--trainer", "megatron", "--seq-length", "64"]).stdout
    )
    assert printed.count("--valid-data-path") == 3 and "# Phase anneal: 4,000 tokens" in printed
    assert printed.index("phases/main/train") < printed.index("# Phase anneal") < printed.index("phases/anneal/train")


@pytest.mark.slow
def test_the_explorer_shows_the_mix_and_the_yield_by_language(built):
    records = [json.loads(line) for file in built.project.folder.glob("*/a.jsonl") for line in file.open()]
    short = sum(len(record["text"]) < 170 for record in records if record["language"] == "en")
    with exploring(built.project.file) as site:
        assert "ta" in site.texts("", ".mix td")
        headings, english = site.texts("yield", "#yields th"), site.texts("yield", "#yields tr:nth-child(2) td")
    english = dict(zip(headings, map(str.strip, english), strict=True))
    assert english["Read"] == str(sum(record["language"] == "en" for record in records))
    assert english["as too short"] == str(short) != "0"


def use_one_again(records):
    """Move a draw from a document to another of its stratum that has been drawn, leaving the first unused."""
    once = [row for row in records if (row["copies.main"], row["copies.anneal"], row["copies.long"]) == (1, 0, 0)]
    one, other = [row for row in once if row["stratum.main"] == once[0]["stratum.main"] and not row["cut"]][:2]
    one["copies.main"], other["copies.main"] = 0, 2


def move_to_another_stratum(records):
    for row in [row for row in records if row["stratum.main"] == 0][::2]:
        row["stratum.main"] = 1


@pytest.mark.parametrize(
    ("file", "damage", "problem"),
    [
        (STRATA, rows(use_one_again), "again before another"),
        (STRATA, rows(use_one_again), "its copies in main are not those"),
        (STRATA, rows(move_to_another_stratum), "misses its share"),
        (
            STRATA,
            rows(lambda records: first(records, **{"copies.anneal": 1}).update({"copies.anneal": 2})),
            "max_repeat",
        ),
        (
            STRATA,
            rows(lambda records: first(records, **{"copies.anneal": 1}).update({"stratum.anneal": -1})),
            "not admit",
        ),
        (
            STRATA,
            rows(
                lambda records: first(records, **{"copies.main": 0, "copies.anneal": 0, "copies.long": 0}).update(
                    {"stratum.long": 0}
                )
            ),
            "leaves out",
        ),
        (STRATA, rows(lambda records: first(records, **{"copies.main": 1}).update(cut=3)), "its lengths are not"),
        (STRATA, rows(lambda records: records[0].update(repeat=2)), "web is not repeated 1 times"),
        ("provenance/phases.parquet", rows(list.pop), "its copies in long are not those"),
        ("manifest.json", described(lambda value: value["settings"]["phases"][1].update(tokens=4001)), "not 4,001"),
        (
            "manifest.json",
            described(lambda value: value["settings"]["phases"][0].update(alpha=0.4)),
            "not the recipe's",
        ),
        ("manifest.json", described(lambda value: value["mix"][0]["strata"][0].update(supply=1)), "differs from"),
    ],
)
def test_verification_finds_a_broken_plan(built, tmp_path, file, damage, problem):
    assert problem in problems(damaged(shutil.copytree(built.folder, tmp_path / "copy"), file, damage), "phases")


def test_verification_finds_a_document_in_the_wrong_phase(built, tmp_path):
    move = rows(lambda records: first(records, phase="anneal").update(phase="long"))
    folder = damaged(shutil.copytree(built.folder, tmp_path / "copy"), "provenance/phases.parquet", move)
    assert "phases/anneal/train: its megatron documents are not those" in problems(folder, "phases")


def test_a_new_mix_tokenizes_nothing_and_a_refresh_keeps_heldouts_and_obeys_a_takedown(project):
    before = phased(project, tokenizer={"train": "bpe", "vocab_size": 400}).materialize()
    edited = project.materialize(phases=[PHASES[0] | {"alpha": 1, "tokens": 20_000}, *PHASES[1:]])
    assert tokens_in(edited, "main") == 20_000 and edited.files("validation", "tok") == before.files(
        "validation", "tok"
    )
    assert edited.processed("document_tokens") <= 1  # the heldouts, which are now read from the release
    assert edited.reports["family_splits"].values["mix"][0]["phase"] == "main"
    write_records(project, "web/b.jsonl", 40, 3)
    gone = next(iter(copies_in(edited.folder / "phases/anneal")))
    refreshed = project.build(exclude={"uids": [gone]})
    assert refreshed.files("validation", "test") == before.files("validation", "test")
    assert tokens_in(refreshed, "anneal") == 4000 and gone not in {row["uid"] for row in refreshed.table("phases")}
    assert project.build(phases=None).files("validation") == before.files("validation")


def test_the_plan_does_not_depend_on_memory_or_partitions(project):
    one = phased(project).build().files("phases/", "provenance/")
    assert project.build(output="other", partitions=1, sizes=TINY, workers=3).files("phases/", "provenance/") == one


def test_a_budget_mixes_by_a_field_that_is_not_kept_and_counts_the_heldouts(project):
    records = write_records(project, "a/a.jsonl", 300, 1)
    budget = {
        "tokens": 12_000,
        "by": "language",
        "shares": {"ta": 0.25},
        "where": "length(text) > 200",
        "max_repeat": 2,
    }
    built = project.build(budget=budget, split={"validation": 1000})
    assert built.manifest["counts"]["tokens"] == 12_000 and all(
        len(records[row["row"]]["text"]) > 200 for row in built.kept
    )
    train = [row for row in built.kept if not row["split"]]
    tamil = sum(row["length"] * row["copies"] for row in train if records[row["row"]]["language"] == "ta")
    assert abs(tamil - built.manifest["counts"]["splits"]["train"]["tokens"] / 4) < 1


@pytest.mark.parametrize(("max_repeat", "is_natural"), [(2, True), (1, False)])
def test_strata_without_a_share_keep_their_proportions_unless_one_runs_out(project, max_repeat, is_natural):
    write_records(project, "a/a.jsonl", 300, 1)
    wide = {"name": "wide", "tokens": 20_000, "by": "language", "max_repeat": max_repeat}
    built = project.build(phases=[wide, {"name": "tamil", "where": "language = 'ta'"}])
    tamil = first(built.manifest["mix"][0]["strata"], name=["ta"])
    assert ("phase wide: language ta has 0.0%" in " ".join(built.messages)) != is_natural
    assert tamil["tokens"] == pytest.approx(20_000 * tamil["share"] * is_natural, abs=300 * is_natural)


def test_repeat_may_be_sql_over_the_document(project):
    texts = documents(200)
    project.write("a/a.jsonl", texts + texts[:10] * 2)
    repeat = "CASE WHEN cluster_size >= 3 THEN 3 WHEN tokens % 2 = 0 THEN 0.5 END"
    built = project.source(repeat=repeat).build(dedup={"exact": True})
    assert all(row["copies"] == (3 if row["cluster_size"] == 3 else 1) for row in built.kept)
    even = sum(row["length"] % 2 == 0 and row["cluster_size"] == 1 for row in built.kept)
    assert 0.35 < even / (even + built.manifest["counts"]["removed"]["over_budget"]) < 0.65
    assert project.build(budget={"tokens": 5000}, split={"validation": 500}).manifest["counts"]["tokens"] == 5000


def test_plan_prints_the_mix_that_the_build_gives_or_the_largest_size_that_works(project):
    phased(project, phases=[PHASES[0] | {"max_repeat": 1}])
    short = plan_of(project)
    assert short.is_certain and "phase main: language ta can give" in short.problem and short.phases[0].tokens == 30_000
    largest = int(short.problem.partition("lower tokens to ")[2].split(", ")[0].replace(",", ""))
    assert plan_of(project, phases=[PHASES[0] | {"max_repeat": 1, "tokens": largest + 10}]).problem
    planned = plan_of(project, phases=[PHASES[0] | {"max_repeat": 1, "tokens": largest}])
    assert not planned.problem and not (project.folder / "out/releases").exists()
    assert [phase.as_json() for phase in planned.phases] == project.build().manifest["mix"]


def test_plan_totals_the_phases_that_have_no_size_too(project):
    plan = make_plan(Context.of(phased(project).configure(), thread_workers(), Messages()), False)
    assert plan.costs.tokens == pytest.approx(project.build().manifest["counts"]["tokens"], rel=0.02)


def test_plan_estimates_the_mix_of_large_inputs_from_a_sample(project, monkeypatch):
    write_records(project, "a/a.jsonl", 4000, 1)
    monkeypatch.setattr(mix_trial, "TRIAL_BYTES", 500_000)
    estimate = plan_of(project, phases=[PHASES[0] | {"tokens": 200_000}])
    assert estimate.share < 0.4 and not estimate.problem
    for estimated, real in zip(estimate.phases[0].strata, project.build().manifest["mix"][0]["strata"], strict=True):
        assert (estimated.supply, estimated.tokens) == pytest.approx((real["supply"], real["tokens"]), 0.3)
    short = plan_of(project, phases=[PHASES[0] | {"tokens": 10**8}])
    assert short.is_certain and "lower tokens to about" in short.problem


def test_a_new_tokenizers_sample_follows_the_mix(project):
    records = write_records(project, "a/a.jsonl", 1500, 1)

    def english_share(**settings):
        tokenizer = {"train": "bpe", "vocab_size": 300} | settings
        built = project.build(
            tokenizer=tokenizer, budget={"by": "language", "alpha": 0, "where": "tokens > 1"}, fresh=True
        )
        sampled = {row["uid"] for row in built.table("tokenizer-sample")}
        return np.mean(
            [records[row["row"]]["language"] == "en" for row in built.kept + built.removed if row["uid"] in sampled]
        )

    assert english_share() == pytest.approx(1 / 3, abs=0.1) and english_share(follow_mix=False) > 0.6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"phases": [{"name": "a", "by": "langauge"}]},
            "phase a: no document has a column or field 'langauge'; did you mean language",
        ),
        ({"phases": [{"name": "a", "by": "language", "shares": {"dee": 0.5}}]}, "names 'dee'.*did you mean de"),
        ({"phases": [{"name": "a", "where": "score > 2"}]}, "phase a: it admits no document"),
        (
            {"phases": [{"name": "a", "where": "score > 0.5"}, {"name": "b", "where": "score > 0.5"}]},
            "raise its max_repeat",
        ),
        ({"phases": [{"name": "a"}, {"name": "A"}]}, "used twice"),
        ({"phases": [{"name": "../a"}]}, "it names a folder"),
        ({"phases": [{"name": "a"}], "budget": {"tokens": 5}}, "budget or phases, not both"),
        ({"budget": {"by": "language", "shares": {"de": 0.7, "en": 0.7}}}, "add up to 1.4"),
        ({"sources": [{"name": "a", "files": "a/*", "repeat": "score - 1"}]}, "repeat of source a: it gives -"),
        ({"sources": [{"name": "a", "files": "a/*", "repeat": "language"}]}, "gives String, not a number"),
    ],
)
def test_a_mistake_in_a_mix_is_named(project, settings, message):
    write_records(project, "a/a.jsonl", 30, 1)
    with pytest.raises(CorpusError, match=message):
        project.build(**settings)


@pytest.mark.parametrize(("tokens", "max_repeat"), [(50_000, 4), (30_001, 4), (10_036, 1), (10_051, 1), (20_000, 2)])
def test_documents_of_one_length_still_add_up_exactly(project, tokens, max_repeat):
    project.write("a/a.jsonl", [{"ids": [number + 1] * 49} for number in range(400)])
    phases = [
        {"name": "main", "tokens": tokens, "max_repeat": max_repeat},
        {"name": "end", "tokens": 501, "max_repeat": 4},
    ]
    built = project.source(token_ids="ids", eos_id=0).build(tokenizer=None, phases=phases)
    assert [tokens_in(built, "main"), tokens_in(built, "end")] == [tokens, 501]


def test_a_phase_that_its_shares_narrow_draws_before_a_wide_one(project):
    phases = [{"name": "main", "tokens": 20_000}, {"name": "anneal", "shares": {"books": 1}}]
    built = phased(project, phases=phases, split=None).build()
    assert tokens_in(built, "anneal") == first(built.manifest["mix"][1]["strata"], name=["books"])["supply"]


def test_a_share_of_nothing_for_an_unknown_value_is_warned_of(project):
    write_records(project, "a/a.jsonl", 30, 1)
    assert "shares names 'EN'" in " ".join(project.build(budget={"by": "language", "shares": {"EN": 0}}).messages)


def test_the_tokenizers_sample_depends_neither_on_memory_nor_on_a_small_phase_of_long_documents(project):
    records = write_records(project, "a/a.jsonl", 600, 1)
    project.write("a/a.jsonl", [{"text": record["text"]} for record in records[:30]] + records[30:])
    main = {"name": "main", "tokens": 20_000, "by": "language", "alpha": 0, "max_repeat": 9}
    one = project.build(tokenizer={"train": "bpe", "vocab_size": 300}, phases=[main])
    other = project.build(output="other", sizes=TINY, phases=[main, {"name": "long", "where": "tokens > 500"}])
    assert one.files("tokenizer") == other.files("tokenizer") and one.manifest["tokenizer"]["sample"]["documents"] < 150
