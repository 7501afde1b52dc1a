"""Builds whose work and output lie in a real S3 server."""

import errno
import gzip
import json
import os
import shutil
import time

import pytest

from corpus_assets import open_release
from corpus_assets.commands.garbage import collect
from corpus_assets.commands.plan.plan import make_plan
from corpus_assets.defs.graph import graph_of
from corpus_assets.errors import CorpusError, ResumableError
from corpus_assets.recipe.pilot import pilot_of
from corpus_assets.runtime.lock import locked
from corpus_assets.runtime.objects import arrays, cache, client, packs
from corpus_assets.runtime.runner import Runner
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest import pieces
from corpus_assets.stages.verify.verification import verify
from corpus_assets_tests.support.explorer import exploring
from corpus_assets_tests.support.many_features import many_features
from corpus_assets_tests.support.project import ORDINARY, Messages, thread_workers
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow


def empty_cache():
    shutil.rmtree(cache.cache_folder() / "objects", ignore_errors=True)
    packs.members_of.cache_clear()


def build(project, until=None, forgetful=False, fresh=False, share=None, sizes=ORDINARY, **settings):
    """Run the assets under the lease. A `forgetful` machine loses its cache before each, and stores its scratch."""
    recipe = project.configure(**settings)
    recipe = pilot_of(recipe, share) if share else recipe
    workers = thread_workers(sizes)
    workers = type(workers)(**vars(workers) | {"are_local": not forgetful})
    with locked([recipe.output_folder, recipe.work_folder], pytest.fail):
        for asset in graph_of(recipe):
            if forgetful:
                empty_cache()
            report = asset.run(Context.of(recipe, workers, Messages()), set(range(recipe.partitions)), fresh)
            assert not report.error, report.error
            if asset.name == until:
                return None
    return report.release


def sums(release):
    return (release / "SHA256SUMS").read_text()


@pytest.fixture
def small(project, bucket):
    project.write("a/0.jsonl", documents(60) + ["short"])
    project.configure(output=f"{bucket.url}/out", partitions=1, steps=[{"min_chars": 10}], split={"validation": 1000})
    return project


def test_a_build_and_a_takedown_give_the_local_bytes_on_a_machine_that_keeps_losing_its_cache(
    project, bucket, monkeypatch
):
    monkeypatch.setattr(arrays, "WHOLE_BYTES", 20_000)
    monkeypatch.setattr(packs, "_FIRST_BYTES", 20_000)
    rows, stored = (
        many_features(project),
        {"output": f"{bucket.url}/out", "work": f"{bucket.url}/work", "forgetful": True},
    )
    # The test of separate machines has a first build on empty caches.
    assert sums(build(project, **stored | {"forgetful": False})) == sums(build(project, output="out", work=None))
    project.write("web/3.jsonl", [{"text": text, "url": "https://new.example"} for text in documents(20, seed=9)])
    project.configure(exclude={"groups": [rows["code/0.jsonl", 0]["repo"]]})
    second = build(project, **stored)
    assert sums(second) == sums(build(project, output="out", work=None))
    assert bucket.read("out/latest") == f"releases/{second.name}\n".encode() and second.name.startswith("0002")
    copied = bucket.download(f"out/releases/{second.name}", project.folder / "copy")
    assert {file.name: file.read_bytes() for file in copied.rglob("*.*")} == {
        file.name: file.read_bytes() for file in project.latest().folder.rglob("*.*")
    }


def test_either_folder_may_be_stored_alone_and_a_large_file_is_unpacked_into_the_store(small, bucket, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 8000)
    file = small.folder / "a/0.jsonl"
    small.write("a/0.jsonl.gz", gzip.compress(file.read_bytes()))
    file.unlink()
    expected = sums(build(small, work="work"))
    assert sums(build(small, output="out", work=f"{bucket.url}/work", forgetful=True)) == expected


def test_a_failing_store_changes_nothing(small, bucket):
    expected = sums(build(small, output="out"))
    bucket.proxy.failing = 0.1
    assert sums(build(small, output=f"{bucket.url}/out", forgetful=True)) == expected
    assert sum(bucket.proxy.failed.values()) > 5


def test_an_unchanged_build_takes_few_requests_and_they_are_counted(small, bucket):
    first = build(small)
    bucket.proxy.reset()
    client.traffic.clear()
    assert build(small) == first
    counted = sum(client.traffic[kind] for kind in ("reads", "writes", "listings", "deletions"))
    assert counted == sum(bucket.proxy.requests.values()) < 60


def test_another_machine_resumes_and_latest_comes_last(small, bucket):
    build(small, until="token_binaries")
    written = bucket.sizes("out/releases/")
    assert written and not any(key.endswith(("SHA256SUMS", "latest")) for key in bucket.sizes())
    empty_cache()
    bucket.proxy.reset()
    build(small)
    put = [
        target.partition("?")[0].partition(f"{bucket.name}/")[2]
        for _, kind, target in bucket.proxy.log
        if kind == "PUT"
    ]
    assert not set(put) & set(written) and not any("/cache/text/" in key for key in put)
    released = [key.rpartition("/")[2] for key in put if key.startswith(("out/releases/", "out/latest"))]
    assert released[-2:] == ["SHA256SUMS", "latest"]


def test_a_damaged_entry_is_made_again(small, bucket):
    build(small, until="cleaned_text")
    (key,) = bucket.sizes("out/work/cache/text/")
    whole = bucket.read(key)
    bucket.write(key, whole[:-1] + bytes([whole[-1] ^ 1]))
    with pytest.raises(ResumableError, match="was damaged, and is deleted"):
        build(small)
    build(small)
    assert bucket.read(key) == whole


def test_latest_stays_if_another_build_has_moved_it(small, bucket):
    recipe = small.configure()
    with locked([recipe.output_folder], pytest.fail):
        small.run([asset.name for asset in graph_of(recipe)][:-1])
        bucket.write("out/latest", b"releases/other\n")
        with pytest.raises(ResumableError, match="another build has moved it"):
            small.run(["verification_report"])
    assert bucket.read("out/latest") == b"releases/other\n"


def test_a_pilot_a_plan_and_gc_work_in_the_store(small, bucket):
    assert str(build(small, share=0.5)).startswith(f"{bucket.url}/out/work/pilot/releases/")
    first = build(small)
    (planned,) = make_plan(Context.of(small.configure(), thread_workers(), Messages()), False).files
    assert planned.cached == 1
    old_texts = bucket.sizes("out/work/cache/text/").keys()
    small.write("a/0.jsonl", documents(70))
    time.sleep(1)  # the store's times are in whole seconds
    second, announced = build(small), []
    collect(small.configure(), 1, announced.extend)
    assert announced == [first] and {key.split("/")[2] for key in bucket.sizes("out/releases/")} == {second.name}
    assert not old_texts & bucket.sizes().keys() and set(bucket.sizes("out/work/pilot/")) <= {"out/work/pilot/.lock"}
    bucket.proxy.reset()
    build(small)
    assert not [target for _, kind, target in bucket.proxy.log if kind == "PUT" and "/cache/" in target]


def test_the_commands_and_the_explorer_take_a_stored_release(small, bucket):
    release = build(small)
    empty_cache()
    output, uid = f"{bucket.url}/out", open_release(f"{bucket.url}/out").documents().collect()["uid"][0]
    token = f"train/{next(release.glob('train/*.bin')).stem}:0"
    assert "a/0.jsonl" in small.command("explain", f"{output}/latest", "--token", token).stdout
    bucket.write(f"out/releases/{release.name}/train/", b"")
    assert (
        json.loads(small.command("sample", "recipe.yaml", "--reason", "too_short", "--json").stdout)["text"] == "short"
    )
    with exploring(small.file) as explorer:
        for page in ("", "documents", f"documents/{uid}", "report.html", "groups"):
            explorer.get(page)
    small.command("verify", output, "--deep", "--workers", 1)
    key = next(key for key in bucket.sizes(f"out/releases/{release.name}/train/") if key.endswith(".bin"))
    bucket.write(key, bucket.read(key)[::-1])
    assert key.rpartition("/")[2] in small.command("verify", output, "--workers", 1, expect=1).stderr


def test_another_recipe_is_kept_out(small):
    build(small, until="raw_sources")
    with pytest.raises(CorpusError, match="belongs to the recipe test"):
        build(small, name="other")


@pytest.mark.parametrize(
    ("output", "environment", "message"),
    [
        ("s3://no-such-bucket/out", {}, "NoSuchBucket"),
        (None, {"AWS_SECRET_ACCESS_KEY": "wrong"}, "the store refuses the request"),
        (None, {"AWS_ACCESS_KEY_ID": ""}, "there are no credentials"),
        (None, {"CORPUS_CACHE_SIZE": "lots"}, "CORPUS_CACHE_SIZE is not a size"),
        ("gs://bucket/out", {}, "output: gs://bucket/out: a work folder or a release lies on a disk or at s3://"),
    ],
)
def test_mistakes_are_named(small, monkeypatch, output, environment, message):
    os.environ.update(environment)  # the fixture `bucket` restores it
    with pytest.raises(CorpusError, match=message):
        build(small, output=output or small.settings["output"])


def test_credentials_may_come_from_a_profile(small, bucket):
    key, secret = os.environ.pop("AWS_ACCESS_KEY_ID"), os.environ.pop("AWS_SECRET_ACCESS_KEY")
    file = small.write("credentials", f"[team]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n")
    os.environ.update(AWS_PROFILE="team", AWS_SHARED_CREDENTIALS_FILE=str(file))
    build(small, until="raw_sources")
    assert "out/.recipe" in bucket.sizes()


def test_the_cache_keeps_to_its_limit_and_what_it_dropped_comes_back(small, monkeypatch):
    monkeypatch.setattr(cache, "IN_USE_SECONDS", 0)
    release = build(small)
    shard, documents = next(release.glob("train/*.bin")), open_release(release).documents()
    expected = shard.read_bytes()
    os.environ["CORPUS_CACHE_SIZE"] = "50KB"
    (release.parent.parent / "small").write_bytes(bytes(40_000))
    assert 0 < sum(file.stat().st_size for file in cache.cache_folder().glob("objects/*/*") if file.is_file()) <= 50_000
    assert len(documents.collect()) == 60
    monkeypatch.setattr(cache, "IN_USE_SECONDS", 60)
    assert shard.read_bytes() == expected


def test_only_the_files_of_an_abandoned_build_are_deleted_unasked(small, bucket):
    build(small, until="token_binaries")
    small.write("a/0.jsonl", documents(70))
    release = build(small)
    assert {key.split("/")[2] for key in bucket.sizes("out/releases/")} == {release.name}
    bucket.write("out/releases/2024-notes.txt", b"mine")
    bucket.delete(f"out/releases/{release.name}/SHA256SUMS")
    before = bucket.sizes("out/releases/")
    collect(small.configure(), None, list)
    assert bucket.sizes("out/releases/") == before


def test_a_finished_release_is_never_written_again_nor_blamed_for_a_full_cache(small, bucket, monkeypatch):
    release = build(small)
    bucket.write(f"out/releases/{release.name}/notes.txt", b"stray")
    before = bucket.sizes("out/releases/")
    with pytest.raises(CorpusError, match="a store cannot replace a folder at once"):
        build(small, fresh=True)
    assert bucket.sizes("out/releases/") == before

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    empty_cache()
    monkeypatch.setattr(cache, "adopt", full)
    with pytest.raises(ResumableError, match="the disk is full"):
        verify(Runner(thread_workers(), Messages()), release)


def test_append_has_the_store_copy_the_old_shards(small, bucket):
    small.write("a/0.jsonl", documents(60, words=(3000, 4000)))
    first = build(small, outputs=[{"format": "megatron", "shards": 2, "append": True}], split=None, work="work")
    small.build(output="local", work=None)
    small.write("a/1.jsonl", documents(2, 1))
    client.traffic.clear()
    second = build(small, output=f"{bucket.url}/out", work="work")
    assert client.traffic["bytes written"] < (first / "train/train-00000-of-00002.bin").stat().st_size / 2
    assert sums(second) == small.build(output="local", work=None).sums
