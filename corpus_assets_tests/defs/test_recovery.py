"""Edits, failures and kills under one `corpus ui`. Each step checks the status that is shown and what is on disk."""

import json
import subprocess
import urllib.request

import dagster as dg
import pytest

from corpus_assets.defs.orphans import close_orphans
from corpus_assets.defs.tags import all_partitions
from corpus_assets.recipe.file import load_recipe
from corpus_assets_tests.support.processes import alive, running, wait_for
from corpus_assets_tests.support.project import CORPUS
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.web_ui import STEP, serving

pytestmark = pytest.mark.slow
RUN = "{... on LaunchRunSuccess {run {runId}}}"


def launch(ui, partitions):
    """Launch the job as its schedule does, which spares the wait for the daemon that runs backfills."""
    tags = ", ".join(f'{{key: "{key}", value: "{value}"}}' for key, value in partitions.items())
    selector = '{repositoryLocationName: "corpus", repositoryName: "__repository__", jobName: "test_build"}'
    parameters = f"{{selector: {selector}, executionMetadata: {{tags: [{tags}]}}}}"
    return ui.ask(f"mutation {{launchRun(executionParams: {parameters}) {RUN}}}")["launchRun"]["run"]["runId"]


def reexecute(ui, run, strategy):
    parameters = f'{{parentRunId: "{run}", strategy: {strategy}}}'
    answer = ui.ask(f"mutation {{launchRunReexecution(reexecutionParams: {parameters}) {RUN}}}")
    return answer["launchRunReexecution"]["run"]["runId"]


def reload(ui):
    ui.ask('mutation {reloadRepositoryLocation(repositoryLocationName: "corpus") {__typename}}')


def failure(ui, run):
    assert ui.ending(run) == "FAILURE"
    return ui.instance.all_logs(run, dg.DagsterEventType.STEP_FAILURE)[0].dagster_event.step_failure_data.error.message


def shown(ui, name):
    event = ui.instance.get_latest_materialization_event(
        dg.AssetKey([ui.project.settings["name"], "verification_report"])
    )
    return event.asset_materialization.metadata[name].value


def assert_released(ui, documents):
    assert shown(ui, "documents") == len(ui.project.latest().kept) == documents and ui.stale() == set()


def open_the_report(ui):
    with urllib.request.urlopen(shown(ui, "report")) as report:
        assert f"Release {ui.project.latest().manifest['id']}" in report.read().decode()


def edit_the_recipe(ui, project, partitions):
    good = project.file.read_text()
    project.file.write_text(good + "shrads: 6\n")
    assert "shrads" in failure(ui, launch(ui, partitions))
    reload(ui)
    assert "shrads" in failure(ui, launch(ui, partitions))
    assert ui.ask("{assetNodes {groupName}}")["assetNodes"][0] == {"groupName": "test"}

    before = project.latest().folder
    project.configure(dedup=None)
    message = failure(ui, launch(ui, partitions))
    assert "dedup_clusters" in message and "Reload definitions" in message and project.latest().folder == before
    project.configure(dedup={"exact": True}, partitions=1)  # it builds in the partitions that Dagster shows


def mend_a_damaged_input(ui, project, partitions):
    project.write("a/b.jsonl.gz", b"\x1f\x8b\x08 cut short")
    assert "b.jsonl.gz" in failure(ui, failed := launch(ui, partitions))
    (project.folder / "a/b.jsonl.gz").unlink()
    project.write("a/b.jsonl", "broken\n" * 5)
    assert "b.jsonl" in failure(ui, failed := reexecute(ui, failed, "ALL_STEPS"))
    project.write("a/b.jsonl", documents(5, 1))
    assert ui.ending(reexecute(ui, failed, "FROM_FAILURE")) == "SUCCESS"
    assert_released(ui, 25)


def kill_a_run(ui, project, partitions):
    """The automatic retry inherits the dead process's tag, and must not be taken for dead itself."""
    project.write("a/c.jsonl", documents(5, 2)), project.write("stall", "")
    killed, worker = launch(ui, partitions), ui.stalled_worker()
    project.write("stall", "")
    worker.parent().kill()
    assert ui.ending(killed) == "FAILURE"
    worker = ui.stalled_worker()
    (retry,) = (run for run in ui.instance.get_runs() if run.parent_run_id == killed)
    close_orphans(ui.instance)
    state = ui.ask(f'{{runOrError(runId: "{retry.run_id}") {{... on Run {{status canTerminate}}}}}}')["runOrError"]
    assert state == {"status": "STARTED", "canTerminate": True}
    ui.ask(f'mutation {{terminateRun(runId: "{retry.run_id}") {{__typename}}}}')
    assert ui.ending(retry.run_id) == "CANCELED" and wait_for(lambda: not alive(worker), 60)
    assert len(project.latest().kept) == 25


def terminate_the_command(ui, project):
    project.write("stall", "")
    options = {"cwd": project.folder, "env": project.environment, "stderr": subprocess.PIPE, "text": True}
    with running([*CORPUS, "build", "recipe.yaml"], **options) as command:
        worker, (run,) = ui.stalled_worker(), ui.instance.get_runs(limit=1)
        ui.visit(f"/runs/{run.run_id}")
        ui.click("Terminate"), ui.click("Terminate 1 run")
        assert command.wait(60) == 130 and "terminated in Dagster" in command.stderr.read()
    assert ui.ending(run.run_id) == "CANCELED" and not alive(worker) and len(project.latest().kept) == 25
    ui.visit(f"/runs/{run.run_id}")
    ui.page.get_by_text("Re-execute needs a run that Dagster launched").first.wait_for()


def materialize_unsynced(ui):
    assert "verification_report" in ui.stale()
    ui.seen = ui.runs()
    ui.open_menu("Materialize unsynced")
    ui.page.get_by_role("dialog").get_by_text("verification_report").first.wait_for()
    ui.page.wait_for_timeout(1000)  # the dialog slides in
    ui.click("Materialize 1 asset")
    assert ui.ending(ui.first_new_run()) == "SUCCESS"
    assert_released(ui, 30)


def start_over_in_the_launchpad(ui, project):
    assert project.latest().manifest["lineage"]
    ui.seen = ui.runs()
    ui.open_menu("Open launchpad")
    ui.page.get_by_text("fresh").first.wait_for()
    config = json.dumps({"resources": {"builds": {"config": {"fresh": True}}}})
    ui.page.evaluate(
        "config => document.querySelector('[role=dialog] .CodeMirror').CodeMirror.setValue(config)", config
    )
    ui.page.wait_for_timeout(2000)  # the editor hands its text on after a pause
    ui.click("Materialize$"), ui.click("Confirm")
    assert ui.ending(ui.first_new_run()) == "SUCCESS" and not project.latest().manifest["lineage"]
    assert_released(ui, 30)


def test_every_failure_has_a_way_forward(project, page):
    project.write("a/a.jsonl", documents(20)), project.write("mine.py", STEP)
    project.configure(steps=["mine:obey"], partitions=2, dedup={"exact": True}, outputs=[{"format": "flat"}])
    partitions = all_partitions(load_recipe(project.file))
    project.command("build", "recipe.yaml")
    with serving(project, page) as ui:
        edit_the_recipe(ui, project, partitions)
        mend_a_damaged_input(ui, project, partitions)
        kill_a_run(ui, project, partitions)
        terminate_the_command(ui, project)
        materialize_unsynced(ui)
        start_over_in_the_launchpad(ui, project)

        project.configure(name="renamed")
        project.command("build", "recipe.yaml")
        open_the_report(ui)
    assert 'File "' not in (project.folder / "terminal.txt").read_text()
