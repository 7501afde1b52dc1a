import json
import os
import random
import shutil
from collections import Counter
from unittest import mock

import numpy as np
import pytest

from corpus_assets.commands.garbage import collect
from corpus_assets.commands.publish.publication import publish
from corpus_assets.errors import CorpusError
from corpus_assets.loader import TokenLoader
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.runtime.progress import Observer
from corpus_assets.stages.verify import token_files
from corpus_assets_tests.support import damage
from corpus_assets_tests.support.built import read_prefix
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.deep import deep_findings
from corpus_assets_tests.support.project import ORDINARY, TINY
from corpus_assets_tests.support.text import documents, edited

FORMATS = [
    {"format": "megatron", "shards": 8},
    {"format": "parquet", "rows_per_shard": 60},
    {"format": "nanotron", "shards": 4},
]


def appending(outputs):
    return [output | {"append": True} for output in outputs]


def shards(built, folder="train"):
    return {index.stem: read_prefix(index) for index in sorted(built.folder.glob(f"{folder}/*.idx"))}


def train_uids(built):
    return Counter(uid for file in built.folder.glob("train/*.ids.npy") for uid in np.load(file).tolist())


def inodes(built, *prefixes):
    return {name: (built.folder / name).stat().st_ino for name in built.files(*prefixes) if "manifest" not in name}


@pytest.fixture
def first(project):
    project.write("a/0.jsonl", documents(200))
    return project.build(outputs=appending([{"format": "megatron", "shards": 4}]), split={"validation": 1500})


@pytest.mark.parametrize("sizes", [ORDINARY, TINY], ids=["gathered", "sorted"])
def test_a_refresh_links_every_old_file_and_adds_the_new_documents_in_new_ones(project, sizes):
    project.write("a/0.jsonl", documents(200, words=(300, 400)))
    first = project.build(outputs=FORMATS, split={"validation": 3000})  # `append` can be turned on later
    new = project.write("a/1.jsonl", documents(9, 1, words=(300, 400)))
    second = project.build(outputs=appending(FORMATS), sizes=sizes)
    before, after = (inodes(built, "train/", "validation/", "data/", "nanotron/") for built in (first, second))
    assert before.items() <= after.items()
    assert {name.partition(".")[0] for name in after.keys() - before} == {
        "train/train-00008-of-00009",
        "data/train-000004",
        "nanotron/train/train-00004-of-00005",
    }
    added = {row["uid"] for row in second.kept if row["file"].endswith(new.name)}
    assert set(shards(second)["train-00008-of-00009"]) == added
    assert not damage.failures(second.folder)
    assert (second.folder / "README.md").read_text().count("the newest documents come last") == 3
    assert "megatron in train/: 8 unchanged, 0 rewritten, 0 dropped and 1 new" in "".join(second.messages)

    even = project.build(outputs=FORMATS)
    assert list(shards(even)) == [f"train-{n:05d}-of-00008" for n in range(8)] and even.ids == second.ids


def test_a_takedown_and_an_edit_rewrite_only_the_shards_that_they_touch(project, first):
    before, texts = shards(first), documents(200)
    row_of = {row["uid"]: row["row"] for row in first.kept}
    gone, changed = (next(iter(before[f"train-{n:05d}-of-00004"])) for n in (1, 2))
    texts[row_of[changed]] += " And more."
    project.write("a/0.jsonl", texts)
    second = project.build(exclude={"uids": [gone]})
    after = shards(second)
    assert len(after.pop("train-00004-of-00005")) == 1
    assert {name: list(shard.items()) for name, shard in after.items()} == {
        name: [pair for pair in shard.items() if pair[0] not in (gone, changed)] for name, shard in before.items()
    }
    linked = inodes(first, "train/").items() & inodes(second, "train/").items()
    assert {name[12:17] for name, _ in linked} == {"00000", "00003"}
    assert shards(first) == before


def test_new_duplicates_that_come_first_displace_old_documents_unless_the_released_ones_are_kept(project):
    texts = documents(200)
    project.write("a/1.jsonl", texts)
    first = project.build(outputs=appending(FORMATS[:1]), dedup={"exact": True, "near": True})
    shutil.copytree(project.folder / "out", project.folder / "kept", symlinks=True)
    project.write("a/0.jsonl", [texts[5], edited(texts[7], 1), *documents(2, 1)])
    displacing = project.build()
    assert set(displacing.reasons("a/1.jsonl")) == {5, 7}
    assert any("old documents (2)" in message and "keep_released" in message for message in displacing.messages)
    kept = project.build(output="kept", dedup={"exact": True, "near": True, "keep_released": True})
    assert kept.reasons("a/0.jsonl") == {0: "exact_duplicate", 1: "near_duplicate"} and len(kept.removed) == 2
    assert first.files("train/train").items() < kept.files("train/").items()


def test_released_files_of_a_repository_outlast_a_fork(project):
    files = [{"text": text, "repo": f"r{n // 5}", "path": f"{n}.py"} for n, text in enumerate(documents(40))]
    project.write("a/1.jsonl", files)
    project.source(group={"field": "repo"}, repositories={"path": "path"})
    tokenizer = {"train": "bpe", "vocab_size": 400, "special_tokens": ["<|repo_name|>", "<|file_sep|>"]}
    first = project.build(dedup={"exact": True, "keep_released": True}, tokenizer=tokenizer)
    project.write("a/0.jsonl", [file | {"repo": "fork"} for file in files[::3]])
    second = project.build()
    assert second.ids == first.ids and set(second.reasons("a/0.jsonl").values()) == {"exact_duplicate"}


def test_replacing_a_published_copy_changes_no_release_that_shares_its_files(project, first):
    target = shutil.copytree(first.folder, project.folder / "published", copy_function=os.link)
    project.write("a/1.jsonl", documents(2, 1))
    extending = project.build(output="other", extends="published")
    assert not set(inodes(extending, "train/").values()) & set(inodes(first, "train/").values())
    second = project.build(output="out", extends=None, exclude={"uids": [min(train_uids(first))]})
    publish(ReleaseFolder.open(second.folder), str(target), True, False, Observer())
    assert not damage.failures(first.folder) and not damage.failures(target)


def test_links_that_come_and_go_during_a_build_do_not_stop_it(project, first):
    project.write("a/1.jsonl", documents(2, 1))
    project.run(["raw_sources", "tokenizer", "cleaned_text", "source_families", "document_tokens", "family_splits"])
    project.run(["token_binaries"])
    os.link(first.folder / "train/train-00000-of-00004.bin", project.folder / "link")
    second = project.run(["verification_report"])

    project.configure(output="reader", sources=[{"name": "a", "release": str(second.folder)}], split=None)
    project.run(["raw_sources", "tokenizer"])
    (project.folder / "link").unlink()
    assert project.run(["cleaned_text", "document_tokens", "token_binaries", "verification_report"]).kept


def test_twenty_random_refreshes_hold_what_builds_without_append_hold(project):
    rng, rows, excluded = random.Random(5), related_sources(project, count=180), []
    project.settings["sources"][1]["repeat"] = 1.5
    outputs = [FORMATS[0] | {"shards": 16}, FORMATS[1]]
    built, linked = project.build(outputs=appending(outputs)), 0
    project.build(output="even", outputs=outputs)
    for turn in range(20):
        files = sorted(project.folder.glob("web/*.jsonl"))
        file, kinds = rng.choice(files), rng.sample(["add", "take down", "delete", "edit", "remove file"], 2)
        lines = list(map(json.loads, file.read_text().splitlines()))
        if "add" in kinds:
            texts = [*documents(6, 100 + turn), edited(rng.choice(list(rows.values()))["text"], 1, turn)]
            added = [{"text": text, "url": "https://new.example"} for text in texts]
            project.write(f"web/{rng.random():.6f}.jsonl", added)
        if "take down" in kinds:
            excluded.append(rng.choice(built.kept)["uid"])
        if "edit" in kinds:
            rng.choice(lines)["text"] += f" Edit {turn}."
        project.write(file, lines[1:] if "delete" in kinds and len(lines) > 1 else lines)
        if "remove file" in kinds and len(files) > 3:
            min(files, key=lambda file: file.stat().st_size).unlink()
        settings = {"exclude": {"uids": list(excluded)} if excluded else None}
        previous, built = built, project.build(output="out", outputs=appending(outputs), **settings)
        shutil.rmtree(project.folder / "even/work")  # so that no earlier comparison can help its dedup
        even = project.build(output="even", outputs=outputs, **settings)
        assert (built.kept, built.removed, built.ids) == (even.kept, even.removed, even.ids)
        assert built.table("family-links") == even.table("family-links")
        assert train_uids(built) == train_uids(even)
        assert sorted(built.parquet_rows()) == sorted(even.parquet_rows())
        assert not damage.failures(built.folder) and not deep_findings(built.folder).failures
        linked += len(inodes(previous, "train/").items() & inodes(built, "train/").items()) // 3
    assert linked > 20 * 10


def test_the_loader_gives_old_and_new_samples_once_each_and_mixed_throughout(project, first):
    project.write("a/1.jsonl", [" ".join(["!"] * 100)] * 50)
    second = project.build()
    marker = second.tokenizer.token_to_id("!")
    stream = [token for shard in shards(second).values() for ids in shard.values() for token in ids]
    loaders = [TokenLoader(second.folder, 16, rank=rank, world_size=5) for rank in range(5)]
    by_rank = np.array([list(loader) for loader in loaders])
    windows = Counter(tuple(stream[start : start + 17]) for start in range(0, len(stream) - 16, 16))
    missed = windows - Counter(map(tuple, by_rank.reshape(-1, 17).tolist()))
    assert missed.total() < 5 and by_rank[:, :, 0].size == windows.total() - missed.total()
    is_new = (by_rank == marker).any(axis=2)
    for part in [*is_new, *np.array_split(is_new, 4, axis=1)]:
        assert abs(part.mean() - is_new.mean()) < 0.05 < is_new.mean()


def test_phases_are_appended_to_one_by_one(project):
    project.write("a/0.jsonl", documents(60) + documents(20, 1, (400, 500)))
    phases = [{"name": "short", "where": "tokens < 800"}, {"name": "long", "where": "tokens >= 800"}]
    first = project.build(outputs=appending([{"format": "megatron", "shards": 2}]), phases=phases)
    project.write("a/1.jsonl", documents(3, 2))
    second = project.build()
    assert inodes(first, "phases/").items() < inodes(second, "phases/").items()
    assert [len(shards(second, f"phases/{phase['name']}/train")) for phase in phases] == [3, 2]
    loader = TokenLoader(second.folder, 32, world_size=2)
    assert len(list(loader)) == loader.samples_per_epoch > second.manifest["counts"]["tokens"] // 64 - 2


def test_a_refresh_checks_only_the_new_shard_and_gives_the_bytes_of_one_that_has_no_work(project, first):
    project.write("a/1.jsonl", documents(5, 1))
    without_work = shutil.ignore_patterns("work")
    shutil.copytree(project.folder / "out", project.folder / "bare", symlinks=True, ignore=without_work)
    sums, checked = [], []
    for output in ("bare", "out"):
        with mock.patch.object(token_files, "balance_name", wraps=token_files.balance_name) as spy:
            sums.append(project.build(output=output).sums)
        checked.append([call.args[2].file for call in spy.call_args_list])
    assert sums[0] == sums[1] and len(checked[0]) == 6 and checked[1] == ["train/train-00004-of-00005.bin"]


def test_a_damaged_old_shard_is_written_anew_and_a_damaged_list_of_uids_is_named(project, first):
    damage.raw(lambda data: b"\1\1" + data[2:])(first.folder / "train/train-00001-of-00004.bin")
    project.write("a/1.jsonl", documents(5, 1))
    second = project.build()
    assert first.files("train/train").items() < second.files("train/").items() and not damage.failures(second.folder)
    assert any("train-00001-of-00004.bin is missing or damaged" in message for message in second.messages)

    (second.folder / "train/train-00002-of-00004.ids.npy").unlink()
    project.write("a/2.jsonl", documents(5, 2))
    with pytest.raises(CorpusError, match=r"train-00002-of-00004.ids.npy: it is missing or damaged.*without append"):
        project.build()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda manifest: manifest["outputs"][0]["parts"][4].pop("generation"), "tokens more than train/train-00004"),
        (lambda manifest: manifest["settings"]["outputs"][0].pop("append"), "without append"),
    ],
)
def test_verification_judges_the_shards_that_were_written_together(project, first, change, problem):
    project.write("a/1.jsonl", documents(3, 1))
    folder = damage.damaged(project.build().folder, "manifest.json", damage.described(change))
    assert problem in damage.problems(folder, "shards")


def test_publish_sends_only_new_shards_and_gc_counts_no_shared_file_as_freed(project, first):
    target = project.folder / "published"
    publish(ReleaseFolder.open(first.folder), str(target), False, False, Observer())
    sent = {file: file.stat().st_mtime_ns for file in target.glob("train/train-*")}
    project.write("a/1.jsonl", documents(5, 1))
    second = project.build()
    publish(ReleaseFolder.open(second.folder), str(target), True, False, Observer())
    assert sent == {file: file.stat().st_mtime_ns for file in sent} and not damage.failures(target)

    recipe = project.configure()
    collect(recipe, None, lambda _: None)
    own = sum(file.stat().st_size for file in first.folder.rglob("*") if file.is_file() and file.stat().st_nlink == 1)
    assert collect(recipe, 1, lambda _: None)[1] == own and not damage.failures(second.folder)
    assert OutputFolder.of(recipe).untouched(second.folder)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"outputs": appending([{"format": "megatron", "shards": 2}])}, "anew, since shards has changed"),
        ({"budget": {"tokens": 30_000}}, "fewer shards under budget"),
        ({"sources": [{"name": "b", "files": "a/*"}]}, "by the edit of sources"),
    ],
)
def test_a_refresh_that_keeps_nothing_names_the_key(project, first, edit, said):
    second = project.build(**edit)
    assert any(said in message for message in second.messages)
    assert not any(part.get("generation") or part.get("trimmed") for part in second.manifest["outputs"][0]["parts"])


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ({"format": "flat"}, "append does not apply to format flat, since train is one file"),
        ({"format": "llmc"}, "append does not apply to format llmc, since its documents run"),
        ({"format": "documents"}, "append does not apply to format documents, since .*cluster_size"),
        ({"format": "parquet", "pack": {"length": 8}}, r"outputs\[0\].append: pack mixes"),
    ],
)
def test_an_output_that_cannot_be_appended_to_says_why(project, output, said):
    with pytest.raises(CorpusError, match=said):
        project.configure(outputs=appending([output]))
