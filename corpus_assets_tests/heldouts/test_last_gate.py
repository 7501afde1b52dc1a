"""Takedowns and heldouts hold for the text as it is released, and `verify --deep` sees it where they do not."""

import random
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.heldouts import barred_texts, takedowns
from corpus_assets.heldouts.last_gate import LastGate
from corpus_assets.heldouts.remembered import remembered_in
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.released_documents import ReleasedDocuments
from corpus_assets.pipeline import stages
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.stages.dedup.sampled_texts import Samples
from corpus_assets_tests.support.deep import deep_findings
from corpus_assets_tests.support.text import edited, prose

LINES = {"exact": True, "near": True, "lines": True}
BY_HOST = {"group": {"field": "host"}}


def text(seed, lines=10):
    rng = random.Random(seed)
    return "\n".join(prose(rng, 10) for _ in range(lines))


PLAIN = [text(number) for number in range(30)]
PAGES = [f"{text(f'menu{number % 2}')}\n{text(number)}" for number in range(30)]
BAD = text("bad")
OTHER = {"text": text("other"), "host": "other", "url": "http://other.example/"}


@pytest.fixture
def site(project):
    project.configure(tokenizer=None, outputs=[{"format": "documents"}], partitions=1)
    return project


def released(built, split="*"):
    """Return the texts by uid, once the deep checks have passed."""
    assert not deep_findings(built.folder).failures
    files = built.folder.glob(f"documents/{split}-0*")
    return {row["uid"]: row["text"] for file in files for row in pq.read_table(file).to_pylist()}


def holding(built, part, split="*"):
    return [uid for uid, whole in released(built, split).items() if part in whole]


def failed(built):
    return {check for check, _, _ in deep_findings(built.folder).failures}


@pytest.mark.parametrize("fresh", [False, True])
def test_a_page_with_the_same_body_under_another_menu_goes_too(site, fresh):
    site.write("a/a.jsonl", PAGES + [f"{text(menu)}\n{BAD}" for menu in ("menu0", "menu1")])
    (uid,) = holding(site.build(dedup=LINES), BAD)
    built = site.build(exclude={"uids": [uid]}, fresh=fresh)
    assert not holding(built, BAD) and built.reasons() == {30: "excluded", 31: "excluded"}


@pytest.mark.parametrize("shifted", [False, True])
def test_the_uid_of_a_merged_record_names_its_text_even_after_the_rows_have_moved(site, shifted):
    site.write("a/a.jsonl", PLAIN)
    (uid,) = [row["uid"] for row in site.source(join=3).build().removed if row["row"] == 4]
    site.write("a/a.jsonl", [text("new"), text("newer"), *PLAIN] if shifted else PLAIN)
    for _ in range(2):
        built = site.build(exclude={"uids": [uid]})
        assert not holding(built, PLAIN[4]) and holding(built, PLAIN[10]) and holding(built, PLAIN[0])
        site.write("a/b.jsonl", [text("later")])


@pytest.mark.parametrize("outputs", [[{"format": "documents"}], [{"format": "megatron"}]])
@pytest.mark.parametrize("mirror_first", [False, True])
def test_copies_stay_out_when_the_originals_leave_in_the_same_refresh(project, outputs, mirror_first):
    long = text("long", 100)
    originals = [{"text": BAD, "host": "bad"}, {"text": long, "host": "other"}]
    mirrors = [{"text": BAD, "host": "m1"}, {"text": edited(long, 15), "host": "m2"}]
    project.write("a/a.jsonl", PLAIN + (mirrors + originals if mirror_first else originals + mirrors))
    first = project.source(**BY_HOST).build(dedup={"exact": True, "near": True}, outputs=outputs)
    (uid,) = [row["uid"] for row in first.kept + first.removed if row["row"] == (33 if mirror_first else 31)]
    project.write("a/a.jsonl", PLAIN + mirrors)
    assert project.build(exclude={"groups": ["bad"], "uids": [uid]}).reasons() == {30: "excluded", 31: "excluded"}

    shutil.rmtree(first.folder)
    project.write("a/b.jsonl", [f"{text('intro')}\n{BAD}", edited(long, 300), long[:2000]])
    built = project.build()
    assert built.reasons("a/b.jsonl") == {0: "excluded"} and not failed(built)
    assert not any(BAD[:30].encode() in file.read_bytes() for file in built.folder.rglob("*.*"))


def test_a_document_that_a_step_removed_still_takes_its_near_copies_along(site):
    pages = [
        {"text": f"<p>{BAD}</p>", "url": "http://bad.example/"},
        {"text": f"<div>{BAD} more</div>", "url": "http://m.example/"},
    ]
    site.write("a/a.jsonl", [f"<p>{plain}</p>" for plain in PLAIN] + pages)
    steps = [{"url_blocklist": {"domains": ["bad.example"]}}, "html"]
    built = site.source(group={"host": "url"}, keep=["url"]).build(steps=steps, exclude={"groups": ["bad.example"]})
    assert built.reasons() == {30: "excluded", 31: "excluded"}


@pytest.mark.parametrize("release_is_lost", [False, True])
def test_a_repositorys_uid_means_what_it_meant_in_an_earlier_release_or_is_refused(site, release_is_lost):
    site.write("a/a.jsonl", [{"text": plain, "repo": f"r{n // 3}", "path": f"{n}.py"} for n, plain in enumerate(PLAIN)])
    source = {"group": {"field": "repo"}, "repositories": {"path": "path"}}
    first = site.source(**source).build()
    before, drawn = released(first), released(site.source(**source, repeat=0.5).build())
    uid = min(before.keys() - drawn.keys())
    if release_is_lost:
        shutil.rmtree(first.folder)
        with pytest.raises(CorpusError, match=f"uid {uid} may come from release {first.manifest['id']}"):
            site.source(**source).build(exclude={"uids": [uid]})
    else:
        assert set(released(site.source(**source).build(exclude={"uids": [uid]}))) == before.keys() - {uid}


def test_a_quotation_that_substring_dedup_had_cut_does_not_come_back(site):
    site.write("a/a.jsonl", [*PLAIN, BAD, f"{text('intro')}\n{BAD}"])
    (uid,) = holding(site.build(dedup=LINES | {"substring": True}), BAD)
    assert not holding(site.build(exclude={"uids": [uid]}), BAD)


def test_a_licence_in_an_excluded_group_bars_its_quotations_only_once_its_uid_is_named(site, monkeypatch):
    monkeypatch.setattr(barred_texts, "MOST_QUOTATIONS", 5)
    licence = text("licence", 3)
    site.write("a/a.jsonl", [{"text": licence, "host": "bad"}, *(f"{licence}\n{plain}" for plain in PLAIN[:6]), BAD])
    built = site.source(**BY_HOST).build(exclude={"groups": ["bad"]})
    assert len(holding(built, licence)) == 6 and "as they would a licence" in "".join(built.manifest["warnings"])
    assert not holding(site.build(exclude={"groups": ["bad"], "uids": [built.removed[0]["uid"]]}), licence)


@pytest.mark.parametrize(("dedup", "tail"), [({"lines": True}, ""), ({"near": True, "lines": True}, " more")])
def test_a_heldout_under_another_menu_stays_out_of_train(site, monkeypatch, dedup, tail):
    site.write("a/a.jsonl", PAGES)
    heldout = next(iter(released(site.build(dedup=dedup, split={"validation": 3000}), "validation").values())).strip()
    site.write("a/b.jsonl", [f"{text(f'menu{1 - PLAIN.index(heldout) % 2}')}\n{heldout}{tail}"])
    with monkeypatch.context() as without_the_gate:
        without_the_gate.setattr(LastGate, "_heldout_copies", lambda _, held_out, records: np.zeros_like(records))
        assert failed(site.build(output="ungated", extends="out/latest")) == {"heldout_text"}
    built = site.build(output="out", extends=None)
    assert not holding(built, heldout, "train") and built.reasons("a/b.jsonl") == {0: "heldout_relative"}


@pytest.mark.parametrize(("dedup", "tail"), [({"lines": True}, ""), ({"near": True, "lines": True}, " more")])
def test_pages_that_a_cut_makes_alike_share_a_family_in_the_first_build(site, monkeypatch, dedup, tail):
    site.write(
        "a/a.jsonl",
        [f"{text(menu)}\n{plain}{end}" for plain in PLAIN for menu, end in [("menu0", ""), ("menu1", tail)]],
    )
    built = site.build(dedup=dedup, split={"validation": 6000})
    assert released(built, "validation") and len({row["family"] for row in built.kept}) == 30
    monkeypatch.setattr(stages, "released_ties", lambda *_: None)
    assert failed(site.build(output="untied")) == {"heldout_text"}


@pytest.mark.parametrize("leak", [BAD + " more", f"{text('intro')}\n{BAD}"])
def test_the_deep_check_finds_excluded_text_that_a_build_let_through(project, monkeypatch, leak):
    project.write("a/a.jsonl", [*PLAIN, BAD])
    uid = project.build().kept[-1]["uid"]
    project.write("a/a.jsonl", [*PLAIN, leak])
    monkeypatch.setattr(barred_texts.Matches, "barred", lambda matches, _: matches.where(matches.document < 0))
    assert failed(project.build(exclude={"uids": [uid]})) == {"excluded_text"}


@pytest.mark.slow
def test_the_command_fails_a_release_that_holds_an_excluded_record_in_a_joined_document(site, monkeypatch):
    site.write("a/a.jsonl", PLAIN)
    (uid,) = [row["uid"] for row in site.source(join=3).build().removed if row["row"] == 4]
    assert "excluded_text" in site.command("verify", "--deep", "out").stdout
    monkeypatch.setattr(takedowns, "named_documents", naming_only_the_record)
    site.build(exclude={"uids": [uid]})
    site.command("verify", "out")
    assert "is joined into a kept document" in site.command("verify", "--deep", "out", expect=1).stderr


def naming_only_the_record(context, corpus, takedown, uids, unchanged, reasons):
    """Resolve a uid as earlier versions did."""
    remembered, signatures = (
        remembered_in(None, f"provenance/{name}.parquet", takedown.named)
        for name in ("excluded", "excluded-signatures")
    )
    return np.where(uids == takedown.named.uids[0], 0, -1), remembered, [signatures]


@pytest.mark.parametrize(
    "output",
    [
        {"format": "megatron", "shards": 2},
        {"format": "llmc", "tokens_per_shard": 4000},
        {"format": "parquet"},
        {"format": "parquet", "pack": {"length": 64}},
        {"format": "parquet", "pack": {"length": 64, "method": "best-fit"}},
    ],
)
def test_every_token_format_decodes_to_the_documents(project, output):
    texts = [*PLAIN, "naïve 中文 😀"]
    project.write("a/a.jsonl", texts)
    built = project.build(outputs=[output])
    documents = ReleasedDocuments(ReleaseFolder.open(built.folder))
    batches = [batch for portion in documents.portions(["train"]) for batch in documents.read(portion)]
    decoded = {uid: rows[n].tobytes() for uids, rows in batches for n, uid in enumerate(uids.tolist())}
    whole = [decoded[row["uid"]] == texts[row["row"]].encode() for row in built.kept]
    assert whole.count(False) <= (output.get("pack") == {"length": 64})  # plain packing drops the last remainder


def test_a_signature_never_changes():
    """Releases store these hashes."""
    samples = Samples.of(Ragged.from_texts(["one two three four five, six"]), 5, 2)
    assert (samples.shingles.tolist(), samples.hashes.values.tolist()) == (
        [3],
        [6966657942585497789, 9118083752063765071],
    )


def test_a_step_added_under_frozen_heldouts_is_warned_of_until_it_is_moot(site):
    site.write("a/a.jsonl", [f"{plain} mail desk{number}@mill.org" for number, plain in enumerate(PLAIN)])
    site.build(split={"validation": 3000})
    assert any("frozen heldouts" in line and "(pii)" in line for line in site.build(steps=["pii"]).manifest["warnings"])
    assert not any("frozen heldouts" in line for line in site.build(steps=None).manifest["warnings"])


def test_prefer_chooses_among_pages_that_line_dedup_makes_equal(site):
    twins = [
        {"text": f"{text('menu0')}\n{BAD}", "score": 1},
        {"text": BAD, "score": 2},
        {"text": f"{text('menu1')}\n{BAD}", "score": 3},
    ]
    site.write("a/a.jsonl", PAGES + twins)
    built = site.source(keep=["score"]).build(dedup=LINES | {"prefer": "score desc"})
    assert built.reasons() == {30: "repeated_lines", 31: "repeated_lines"}


@pytest.mark.parametrize("dedup", [None, {"lines": {"min_documents": 1000}}])
def test_a_repositorys_licence_takes_no_other_repository_along(site, dedup):
    licence = text("licence", 8)
    files = [
        {"text": licence, "repo": "bad", "path": "LICENSE"},
        {"text": f"{licence}\n{BAD}", "repo": "bad", "path": "b"},
    ]
    files += [{"text": f"{licence}\n{plain}", "repo": f"r{n}", "path": "a"} for n, plain in enumerate(PLAIN)]
    site.write("a/a.jsonl", files)
    (uid,) = holding(site.source(group={"field": "repo"}, repositories={"path": "path"}).build(dedup=dedup), BAD)
    assert len(released(site.build(exclude={"uids": [uid]}))) == len(PLAIN)


def test_an_article_that_an_excluded_page_quotes_stays_and_so_does_one_with_its_rule_of_dashes(site):
    pages = [{"text": "\n".join(PLAIN[:3]), "host": "bad"}, {"text": "-" * 120, "host": "bad"}]
    site.write("a/a.jsonl", [*pages, *PLAIN, f"{BAD}\n-------"])
    assert site.source(**BY_HOST).build(dedup=LINES, exclude={"groups": ["bad"]}).reasons() == {
        0: "excluded",
        1: "excluded",
    }


def test_a_block_quotation_is_a_quotation(site):
    site.write("a/a.jsonl", [{"text": BAD, "host": "bad"}, f"{text('intro')}\n> " + BAD.replace("\n", "\n> "), *PLAIN])
    assert site.source(**BY_HOST).build(exclude={"groups": ["bad"]}).reasons() == {0: "excluded", 1: "excluded"}


def test_a_release_that_was_built_without_an_earlier_one_has_another_id(site):
    site.write("a/a.jsonl", [{"text": BAD, "host": "bad"}, *PLAIN])
    first = site.source(**BY_HOST).build()
    site.write("a/a.jsonl", [*PLAIN, OTHER])
    site.build()
    site.write("a/a.jsonl", [*PLAIN, OTHER, BAD + " more"])
    informed = site.build(exclude={"groups": ["bad"]}, output="other", extends="out/latest")
    shutil.rmtree(first.folder)
    assert not holding(informed, BAD) and site.build(output="third").manifest["id"] != informed.manifest["id"]


@pytest.mark.parametrize("later", [["group", "uid"], ["uid"], ["group"], ["url"], [None, "group"]])
def test_a_text_stays_out_while_any_spelling_of_an_entry_names_it(site, later):
    site.write("a/a.jsonl", [{"text": BAD, "url": "http://bad.example/"}, *PLAIN])
    first = site.source(group={"host": "url"}).build()
    entries = {"group": {"groups": ["bad.example"]}, "url": {"groups": ["https://www.bad.example/"]}, None: None}
    entries["uid"] = {"uids": [first.kept[0]["uid"]]}
    site.build(exclude=entries["group"] | entries["uid"])
    shutil.rmtree(first.folder)
    site.write("a/a.jsonl", [*PLAIN, OTHER, BAD + " more"])
    for name in later:
        built = site.build(exclude=entries[name])
    assert not holding(built, BAD)


def test_an_entry_that_matches_nothing_does_not_block_builds_once_old_releases_are_gone(site):
    site.write("a/a.jsonl", PLAIN)
    first = site.build()
    site.build(exclude={"uids": [7]})
    shutil.rmtree(first.folder)
    site.write("a/b.jsonl", [BAD])
    assert "names what no document has: uid 7" in site.build().manifest["warnings"][0]


def test_a_short_record_stays_out_when_join_regroups_it(site):
    lines = [f"user{n} phone 555-01{n:02} pin {n * 7919}" for n in range(30)]
    site.write("a/a.jsonl", lines)
    (uid,) = [row["uid"] for row in site.source(join=3).build().removed if row["row"] == 4]
    site.build(exclude={"uids": [uid]})
    site.write("a/a.jsonl", ["a new first line", *lines])
    built = site.build()
    assert not holding(built, lines[4]) and holding(built, lines[20])


def test_the_records_of_a_heldout_stay_out_of_train_when_join_regroups_them(site):
    records = [text(number, 2).replace("\n", " ") for number in range(60)]
    site.write("a/a.jsonl", records)
    heldouts = released(site.source(join=3).build(split={"validation": 2500}), "validation")
    site.write("a/a.jsonl", [text("new", 1), *records])
    train = "\n".join(released(site.build(), "train").values())
    held_out = [record for record in records if any(record in whole for whole in heldouts.values())]
    assert held_out and not any(record in train for record in held_out)
    # A run of three that holds a heldout's record goes whole, and each heldout now reaches into two runs.
    assert sum(record in train for record in records) >= len(records) - 2 * len(held_out) > 0


@pytest.mark.slow
def test_a_pilot_knows_the_takedowns_of_the_latest_release(site):
    site.write("a/a.jsonl", [{"text": BAD, "host": "bad"}, *PLAIN])
    site.source(**BY_HOST).build(exclude={"groups": ["bad"]})
    site.write("a/a.jsonl", [*PLAIN, OTHER, BAD + " more"])
    assert not holding(site.run(share=1), BAD)
