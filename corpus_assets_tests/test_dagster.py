import re
import signal
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

from corpus_assets.defs.jobs import definitions_for
from corpus_assets.defs.tags import all_partitions
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.processes import alive, free_port, running, wait_for
from corpus_assets_tests.support.project import CORPUS
from corpus_assets_tests.support.text import documents

ROOT = Path(__file__).parents[1]
DAGSTER = [sys.executable, "-m", "dagster"]


def instance_of(project):
    return dg.DagsterInstance.from_config(project.environment["DAGSTER_HOME"])


def test_recipes_load_side_by_side_without_their_data_and_a_broken_one_names_itself(project):
    project.configure(refresh="0 3 * * *", sources=[{"name": "a", "files": "absent/*"}])
    files = [
        project.file,
        project.write("bad.yaml", "name: bad\nsorces: []"),
        project.write("two.yaml", project.file.read_text().replace("name: test", "name: two")),
    ]
    defs = definitions_for(files)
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


def test_the_checkouts_own_dagster_files_load_the_demo(project):
    assert (ROOT / "dagster.yaml").read_text() == (ROOT / "corpus_assets/defs/dagster.yaml").read_text()
    (project.folder / "dagster").mkdir()
    assert (
        "demo/verification_report"
        in project.command("asset", "list", "-m", "corpus_assets.definitions", program=DAGSTER).stdout
    )
    project.command("definitions", "validate", "-w", ROOT / "workspace.yaml", program=DAGSTER)


def test_dagsters_cli_backfills_a_key_and_then_a_range(project):
    related_sources(project)
    expected = project.build(output="direct").sums
    project.configure(output="out")
    project.write("dagster/dagster.yaml", (ROOT / "dagster.yaml").read_text())
    project.environment["CORPUS_RECIPES"] = str(project.file)
    materialize = ["asset", "materialize", "-m", "corpus_assets.definitions", "--select", "group:test"]
    failed = project.command(*materialize, "--partition", "001", program=DAGSTER, expect=1)
    assert re.search(r"missing or stale in partitions 00\d", failed.stderr)
    project.command(*materialize, "--partition-range", "000...003", program=DAGSTER)
    assert project.latest().sums == expected
    with instance_of(project) as instance:
        records = instance.fetch_materializations(dg.AssetKey(["test", "cleaned_text"]), 4).records
        assert sum(record.asset_materialization.metadata["records"].value for record in records) == 600
        dedup = instance.get_latest_materialization_event(dg.AssetKey(["test", "dedup_clusters"])).asset_materialization
        assert len(dedup.metadata["example pairs"].records) == 10


def test_a_failed_check_is_recorded_and_nothing_is_materialized(project):
    project.write("a/a.jsonl", documents(9))
    next(project.build().folder.glob("train/*.bin")).write_bytes(b"oops")
    job = definitions_for([project.file]).resolve_job_def("test_build")
    result = job.execute_in_process(tags=all_partitions(project.configure()), raise_on_error=False)
    assert not result.success and not result.asset_materializations_for_node("test__verification_report")
    assert {"checksums", "structure"} <= {
        check.check_name for check in result.get_asset_check_evaluations() if not check.passed
    }


@pytest.fixture
def serve(project, request):
    def start():
        command = [*CORPUS, "ui", "recipe.yaml", "--port", free_port()]
        manager = running(command, cwd=project.folder, env=project.environment, stdout=subprocess.PIPE, text=True)
        server = manager.__enter__()
        request.addfinalizer(lambda: manager.__exit__(None, None, None))
        return server, server.stdout.readline().strip()

    return start


def test_the_job_page_builds_a_release_and_ctrl_c_stops_everything(project, serve, page):
    related_sources(project)
    server, address = serve()
    page.route(lambda url: "127.0.0.1" not in url, lambda route: route.abort())
    page.set_default_timeout(120_000)
    page.goto(address)
    page.get_by_role("button", name=re.compile("Materialize all")).click()
    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name=re.compile("Launch")).click()
    with instance_of(project) as instance:
        runs = wait_for(lambda: [run for run in instance.get_runs() if run.is_finished], 300, 1)
    assert [run.is_success for run in runs] == [True]
    project.command("verify", "out/latest")
    processes = server.children(recursive=True)
    server.send_signal(signal.SIGINT)
    assert server.wait(60) == 0
    wait_for(lambda: not any(map(alive, processes)), 10)


def test_the_daemon_skips_until_a_file_is_added(project, serve):
    project.write("a/a.jsonl", documents(9))
    first = project.build(refresh="* * * * *")
    serve()
    with instance_of(project) as instance:

        def skips():
            states = instance.all_instigator_state()
            ticks = [
                tick for state in states for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id)
            ]
            return [tick.skip_reason for tick in ticks if tick.skip_reason]

        assert first.folder.name in wait_for(skips, 240, 1)[0] and not instance.get_runs()
    project.write("a/b.jsonl", documents(9, 1))
    wait_for(lambda: project.latest().folder != first.folder, 240, 1)
    assert len(project.latest().kept) == 18
