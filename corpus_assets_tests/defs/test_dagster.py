import json
import re
import sys
from pathlib import Path

import dagster as dg
import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import corpus_assets
from corpus_assets.defs import step
from corpus_assets.defs.served import served_definitions
from corpus_assets.defs.tags import all_partitions
from corpus_assets.readers import retries
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.text import documents

ROOT = Path(__file__).parents[2]
DAGSTER = [sys.executable, "-m", "dagster"]
MULTIPROCESS = """
import dagster as dg
import corpus_assets

ours = corpus_assets.corpus_definitions
# A fork server spares each step's process the imports.
start = {"forkserver": {"preload_modules": ["dagster", "corpus_assets.defs.jobs"]}}
executor = dg.multiprocess_executor.configured({"start_method": start})
defs = dg.Definitions.merge(ours("recipe.yaml"), dg.Definitions(executor=executor))
"""


def test_recipes_load_side_by_side_without_their_data_and_a_broken_one_names_itself(project, monkeypatch):
    monkeypatch.setenv("CORPUS_SERVED", "{}")
    monkeypatch.setenv("DAGSTER_HOME", str(project.folder / "dagster"))
    project.configure(refresh="0 3 * * *", sources=[{"name": "a", "files": "absent/*"}])
    files = [
        project.file,
        project.write("bad.yaml", "name: bad\nsorces: []"),
        project.write("two.yaml", project.file.read_text().replace("name: test", "name: two")),
    ]
    defs = served_definitions(files)
    dg.Definitions.validate_loadable(defs)
    specs = {spec.key.to_user_string(): spec for spec in defs.resolve_all_asset_specs()}
    assert all(spec.description for spec in specs.values()) and "two/token_binaries" in specs
    assert [dep.asset_key.path for dep in specs["test/raw_sources"].deps] == [["test", "sources", "a"]]
    assert specs["test/cleaned_text"].partitions_def.get_partition_keys() == ["000", "001", "002", "003"]
    assert (
        "bad.yaml" in specs["broken_recipes/bad_1"].description
        and "sorces" in specs["broken_recipes/bad_1"].description
    )
    assert not (project.folder / "out").exists()


@pytest.mark.slow
def test_the_checkouts_own_dagster_files_load_the_demo(project):
    assert (ROOT / "dagster.yaml").read_text() == (ROOT / "corpus_assets/defs/dagster.yaml").read_text()
    (project.folder / "dagster").mkdir()
    assert (
        "demo/verification_report"
        in project.command("asset", "list", "-m", "corpus_assets.definitions", program=DAGSTER).stdout
    )
    project.command("definitions", "validate", "-w", ROOT / "workspace.yaml", program=DAGSTER)


@pytest.mark.slow
def test_dagsters_cli_backfills_a_key_and_then_a_range(project):
    related_sources(project)
    expected = project.materialize(output="direct").sums
    project.configure(output="out")
    project.write("dagster/dagster.yaml", (ROOT / "dagster.yaml").read_text())
    project.environment["CORPUS_RECIPES"] = str(project.file)
    materialize = ["asset", "materialize", "-m", "corpus_assets.definitions", "--select", "group:test"]
    failed = project.command(*materialize, "--partition", "001", program=DAGSTER, expect=1)
    assert re.search(r"missing or stale in partitions 00\d", failed.stderr)
    project.command(*materialize, "--partition-range", "000...003", program=DAGSTER)
    assert project.latest().sums == expected
    with project.instance() as instance:
        records = instance.fetch_materializations(dg.AssetKey(["test", "cleaned_text"]), 4).records
        shown = [record.asset_materialization.metadata for record in records]
        assert sum(own["this partition: documents in"].value for own in shown) == 600
        assert {own["documents in"].value for own in shown} == {600}
        dedup = instance.get_latest_materialization_event(dg.AssetKey(["test", "dedup_clusters"])).asset_materialization
        assert len(dedup.metadata["example pairs"].records) == 10


def edges(project, **settings):
    project.configure(**settings)
    specs = corpus_assets.corpus_definitions(project.file).resolve_all_asset_specs()
    return {spec.key.path[-1]: {dep.asset_key.path[-1] for dep in spec.deps} for spec in specs}


def test_an_asset_depends_on_what_it_reads(project):
    loading = edges(project, screen=[{"files": "b.jsonl"}], dedup={"exact": True}, split={"test": 9})
    assert loading["cleaned_text"] == {"raw_sources", "screen_0"} and loading["tokenizer"] == {"tokenizer_files"}
    assert loading["document_tokens"] == {"cleaned_text", "dedup_clusters", "tokenizer"}
    training = edges(project, tokenizer={"train": "bpe"}, dedup={"substring": True}, split=None)
    assert (
        training["tokenizer"] == {"source_families", "cleaned_text"} and "dedup_clusters" in training["document_tokens"]
    )
    assert training["token_binaries"] == {"source_families", "document_tokens"}


def test_an_edit_changes_the_code_version_of_the_assets_that_it_concerns(project):
    def versions(**settings):
        project.configure(**settings)
        return {
            (spec.key.path[-1], spec.code_version)
            for spec in corpus_assets.corpus_definitions(project.file).resolve_all_asset_specs()
        }

    before = versions()
    assert {name for name, _ in versions(clean={"min_chars": 5}) - before} == {"cleaned_text", "verification_report"}


def with_a_users_assets(project):
    """A job in which one asset of the user's writes a source's files, and another takes the release."""

    @dg.asset(key=["crawl", "pages"])
    def pages():
        if not (project.folder / "a").exists():
            project.write("a/a.jsonl", documents(9))

    @dg.asset(ins={"release": dg.AssetIn(["test", "verification_report"])})
    def trained(release: corpus_assets.Release):
        return release.path, release.documents().collect().height

    project.source(asset=["crawl", "pages"])
    own = dg.Definitions(assets=[pages, trained], jobs=[dg.define_asset_job("everything")])
    job = dg.Definitions.merge(corpus_assets.corpus_definitions(project.file), own).resolve_job_def("everything")
    options = {"tags": all_partitions(project.configure()), "raise_on_error": False}
    return lambda: job.execute_in_process({"resources": {"executor": {"config": {"workers": 1}}}}, **options)


def checks_of(result):
    return {check.check_name: check.passed for check in result.get_asset_check_evaluations()}


@pytest.mark.slow
def test_a_users_assets_run_before_and_after_ours_until_a_blocking_check_fails(project):
    run = with_a_users_assets(project)
    result = run()
    assert result.success and result.output_for_node("trained") == (project.latest().folder, 9)
    checks = checks_of(result)
    assert checks["checksums"] and checks["readable_sources"] and not {"budget", "continuity"} & set(checks)

    next(project.latest().folder.glob("train/*.bin")).write_bytes(b"oops")
    result = run()
    assert not result.success and not checks_of(result)["checksums"]
    assert not any(map(result.asset_materializations_for_node, ["test__verification_report", "trained"]))

    project.write("a/b.jsonl", 'broken\n{"text": "whole"}\n')
    result = run()
    assert checks_of(result) == {"readable_sources": False}
    assert {event.step_key for event in result.get_step_success_events()} == {
        "crawl__pages",
        "test__raw_sources",
        "test__tokenizer",
    }


@pytest.mark.slow
def test_checks_that_run_alone_verify_the_latest_release_and_build_nothing(project):
    project.write("a/a.jsonl", documents(9))
    first = project.materialize()
    project.write("a/b.jsonl", documents(9, 1))
    (first.folder / "README.md").write_text("edited")
    checks = dg.define_asset_job(
        "checks", dg.AssetSelection.checks_for_assets(dg.AssetKey(["test", "verification_report"]))
    )
    job = dg.Definitions.merge(corpus_assets.corpus_definitions(project.file), dg.Definitions(jobs=[checks]))
    result = job.resolve_job_def("checks").execute_in_process(raise_on_error=False)
    assert [name for name, passed in checks_of(result).items() if not passed] == ["checksums"]
    assert project.latest().folder == first.folder and not result.get_asset_materialization_events()


@pytest.mark.slow
def test_the_multiprocess_executor_gives_the_same_release(project):
    related_sources(project)
    expected = project.materialize(output="direct", partitions=2).sums
    project.configure(output="out")
    project.write("dagster/dagster.yaml", (ROOT / "dagster.yaml").read_text())
    project.write("mine.py", MULTIPROCESS)
    job = ["-f", "mine.py", "-j", "test_build", "--tags", json.dumps(all_partitions(project.configure()))]
    log = project.command("job", "execute", *job, program=DAGSTER).stderr
    assert log.count("Launching subprocess") == 9 and project.latest().sums == expected


@pytest.mark.parametrize(("failures", "succeeds"), [(2, True), (3, False)])
@pytest.mark.slow
def test_an_asset_that_cannot_reach_the_network_is_tried_again(project, monkeypatch, failures, succeeds):
    """The filesystem is fsspec's own, and fails for as many attempts of the asset as is said."""
    attempts = []

    class Unreachable(MemoryFileSystem):
        protocol = "unreachable"

        def glob(self, path, **options):
            attempts.append(path)
            if len(attempts) <= (failures + 1) * retries.ATTEMPTS:  # the sources' observer comes first
                raise ConnectionError("no route")
            return {"a.jsonl": {"type": "file", "size": 0, "ETag": "1"}}

    fsspec.register_implementation("unreachable", Unreachable, clobber=True)
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0)
    monkeypatch.setattr(step, "RETRY_SECONDS", 0)
    recipe = project.source(files="unreachable://*.jsonl").configure(partitions=1)
    job = corpus_assets.corpus_definitions(project.file).resolve_job_def("test_build")
    selection = [dg.AssetKey(["test", "raw_sources"])]
    result = job.execute_in_process(tags=all_partitions(recipe), asset_selection=selection, raise_on_error=False)
    assert (result.success, result.retry_attempts_for_node("test__raw_sources")) == (succeeds, 2)


def test_the_package_uses_no_private_part_of_dagster():
    assert [file for file in (ROOT / "corpus_assets").rglob("*.py") if "dagster._" in file.read_text()] == []


@pytest.mark.slow
def test_a_schedule_skips_until_a_file_is_added(project):
    project.write("a/a.jsonl", documents(9))
    first = project.materialize(refresh="0 3 * * *")
    schedule = corpus_assets.corpus_definitions(project.file).resolve_schedule_def("test_refresh")
    with dg.DagsterInstance.local_temp(str(project.folder)) as instance:
        assert first.folder.name in schedule.evaluate_tick(dg.build_schedule_context(instance)).skip_message
        project.write("a/b.jsonl", documents(9, 1))
        (request,) = schedule.evaluate_tick(dg.build_schedule_context(instance)).run_requests
        assert all_partitions(project.configure()).items() <= request.tags.items()
