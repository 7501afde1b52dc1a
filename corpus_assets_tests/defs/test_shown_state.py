"""What an instance shows after pilots, backfills and lost work, and what the schedule and the sensor say."""

import json
import os
import random
import shutil
import socket
import uuid
from contextlib import nullcontext

import dagster as dg
import pytest

import corpus_assets
from corpus_assets.commands.garbage import collect
from corpus_assets.defs import step
from corpus_assets.defs.graph import graph_of
from corpus_assets.defs.orphans import close_orphans
from corpus_assets.defs.tags import NEEDS_CHANGE, PROCESS, PROCESS_RUN, RANGE_END, RANGE_START, all_partitions
from corpus_assets.errors import CorpusError
from corpus_assets.readers import retries
from corpus_assets.recipe.file import load_recipe
from corpus_assets.stages.verify.checks import checks_for
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.project import Project, thread_workers
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.web import WebServer, refusing


@pytest.fixture
def instance(monkeypatch):
    """An instance in memory, whose runs use a thread in place of worker processes."""
    monkeypatch.setattr("corpus_assets.pipeline.build_workers.open_workers", lambda *_: nullcontext(thread_workers()))
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


def run(project, instance, job="test_build", tags=None, **builds):
    definition = corpus_assets.corpus_definitions(project.file).resolve_job_def(job)
    tags = all_partitions(load_recipe(project.file)) if tags is None else tags
    config = {"resources": {"builds": {"config": builds}}}
    return definition.execute_in_process(config, instance, tags=tags, raise_on_error=False)


def figures(instance, asset):
    shown = instance.get_latest_materialization_event(dg.AssetKey(["test", asset])).asset_materialization.metadata
    return {name: value.value for name, value in shown.items()}


def assert_shows_latest(project, instance):
    counts, shown = project.latest().manifest["counts"], {}
    for asset in graph_of(load_recipe(project.file)):
        shown[asset.name] = figures(instance, asset.name)
    assert shown["cleaned_text"]["documents in"] == counts["records"]
    for reason, count in counts["removed"].items():
        steps = [values for name, values in shown.items() if name != "verification_report"]
        assert (
            sum(values.get(f"removed: {reason}", 0) - values.get(f"no longer: {reason}", 0) for values in steps)
            == count
        )
    assert shown["document_tokens"]["tokens"] == shown["token_binaries"]["tokens"] == counts["tokens"]
    assert shown["family_splits"]["families"] == counts["families"] and shown["source_families"]["families"]
    for name, split in counts["splits"].items():
        assert (
            shown["family_splits"][f"{name} tokens"]
            == shown["verification_report"][f"{name} tokens"]
            == split["tokens"]
        )
    assert next(iter(shown["verification_report"])) == "train tokens"
    assert next(iter(shown["cleaned_text"])) == "this partition: documents in"


@pytest.mark.slow
def test_the_assets_show_the_latest_release_after_any_order_of_operations(project, instance):
    related_sources(project, count=120)
    project.configure(partitions=2)

    def refresh():
        project.write(f"web/new{rng.random()}.jsonl", documents(5, rng.randrange(100)))
        return run(project, instance)

    def repartition():
        project.configure(partitions=5 - project.settings["partitions"])
        return run(project, instance)

    def lose_the_work():
        shutil.rmtree(project.folder / "out/work")
        return run(project, instance)

    def collect_garbage():
        collect(load_recipe(project.file), 1, lambda _: None)
        return run(project, instance, tags={RANGE_START: "001", RANGE_END: "001"})

    def pilot():
        return run(project, instance, "test_pilot", {}, sample="50%")

    def pilot_in_the_builds_job():
        return run(project, instance, sample="40%")

    rng, operations = random.Random(0), [refresh, repartition, lose_the_work, collect_garbage, pilot]
    assert run(project, instance).success
    for operation in rng.sample([*operations * 2, pilot_in_the_builds_job], 11):
        assert operation().success, operation.__name__
        assert_shows_latest(project, instance)
        assert figures(instance, "cleaned_text")["preview"].records
    assert not any("preview" in file.read_text() for file in (project.folder / "out/.figures").glob("*/*"))


def test_a_pilots_report_says_that_it_is_one(project):
    project.write("a/a.jsonl", documents(9))
    project.configure()
    report = (project.run(share=1).folder / "report.html").read_text()
    assert "This is a pilot" in report and "Release 0001" not in report


def test_a_recipe_has_the_checks_that_verification_runs_for_it(every_output, project):
    project.write("a/a.jsonl", documents(9))
    plain = project.materialize(tokenizer=None, outputs=[{"format": "documents"}])
    # The first has no frozen heldouts yet. The second has no split, so its families cannot cross one.
    for built, idle, trivial in [(every_output[0], {"continuity"}, set()), (plain, set(), {"families"})]:
        declared = set(checks_for(load_recipe(built.folder.parents[2] / "recipe.yaml")))
        results = json.loads((built.folder / "verification.json").read_text())["checks"]
        assert declared - idle == {name for name, result in results.items() if result["covered"]} - trivial
        assert declared <= built.reports["verification_report"].checks.keys()


@pytest.mark.parametrize("shared", ["output", "work"])
def test_two_recipes_cannot_share_a_folder_but_one_can_be_renamed_or_moved(project, tokenizer_file, shared):
    project.write("a/a.jsonl", documents(9))
    first = project.build(work="cache")
    other = Project(project.folder, tokenizer_file)
    other.file = project.folder / "other.yaml"
    with pytest.raises(CorpusError, match=f"^{shared}: .* belongs to the recipe test in .*recipe.yaml"):
        other.build(**{"name": "other", "output": "elsewhere", "work": "own", shared: project.settings[shared]})
    assert project.latest().folder == first.folder
    assert project.build(name="renamed").manifest["lineage"] == [first.manifest["id"]]
    assert any("has the same name" in message for message in other.build(name="renamed").messages)
    other.file.unlink()
    assert not any("has the same name" in message for message in project.build(name="third").messages)


@pytest.mark.slow
def test_the_schedule_waits_for_a_change_after_a_mistake_and_restores_latest(project, instance, tmp_path):
    project.write("a/a.jsonl", "broken\n")
    project.configure(refresh="0 3 * * *", partitions=1)
    schedule = corpus_assets.corpus_definitions(project.file).resolve_schedule_def("test_refresh")
    with dg.DagsterInstance.local_temp(str(tmp_path)) as lasting:

        def tick():
            return schedule.evaluate_tick(dg.build_schedule_context(lasting))

        assert not run(project, lasting).success and "failed, and no input" in tick().skip_message
        project.write("a/a.jsonl", documents(9))
        assert tick().run_requests and run(project, lasting).success and tick().skip_message
        (project.folder / "out/latest").unlink()
        assert tick().run_requests and run(project, lasting).success and len(project.latest().kept) == 9
        project.configure(dedup={"exact": True})
        with pytest.raises(CorpusError, match="dedup_clusters.*Reload definitions"):
            tick()


@pytest.mark.slow
def test_a_remote_source_is_tried_again_and_its_sensor_says_what_it_sees(project, instance, tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0)
    monkeypatch.setattr(step, "RETRY_SECONDS", 0)
    with WebServer() as web, dg.DagsterInstance.local_temp(str(tmp_path)) as lasting:
        web.files["a.jsonl"] = project.write("a.jsonl", documents(9)).read_bytes()
        project.source(files=f"{web.url}/a.jsonl").configure(partitions=1)
        definitions = corpus_assets.corpus_definitions(project.file)

        def look():
            return definitions.resolve_sensor_def("test_sources").evaluate_tick(dg.build_sensor_context(lasting))

        web.refuse = refusing(503, 10**3)
        assert "cannot be listed" in look().skip_message and not run(project, lasting).success
        assert not lasting.get_runs()[0].tags.get(NEEDS_CHANGE)

        web.refuse = refusing(503, 2 * retries.ATTEMPTS)  # the run's preparation asks first
        result = run(project, lasting)
        assert result.success and result.retry_attempts_for_node("test__raw_sources") == 1
        assert run(project, lasting).success and not look().asset_events and "Input files: 1," in look().skip_message

        web.files["a.jsonl"] += b'{"text": "more"}\n'
        assert len(look().asset_events) == 1 and "Changed: test/sources/a" in look().skip_message
        web.shutdown()


def test_a_run_that_inherits_a_dead_process_is_left_alone(instance):
    dead = {PROCESS: f"{socket.gethostname()}/{os.getpid()}/0.0"}
    orphan, heir = (str(uuid.uuid4()) for _ in range(2))
    for run_id in (orphan, heir):
        instance.add_run(dg.DagsterRun("test_build", run_id, tags=dead | {PROCESS_RUN: orphan}))
    close_orphans(instance)
    assert [instance.get_run_by_id(run_id).status.name for run_id in (orphan, heir)] == ["FAILURE", "NOT_STARTED"]
