"""One `corpus ui` is used in a browser, as a user would. Most of the time goes to waiting for Dagster's daemon."""

import re
import signal

import dagster as dg
import pytest

from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.processes import alive, wait_for
from corpus_assets_tests.support.project import Project
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.web_ui import STEP, serving

pytestmark = pytest.mark.slow
MARKUP = "<img src=x> ![a](x) **bold** <script>alert(1)</script>"


@pytest.fixture
def nightly(project, tokenizer_file):
    """A second recipe, with a release, a new file and a schedule. Its tick comes while the first is clicked through."""
    nightly = Project(project.folder / "nightly", tokenizer_file)
    nightly.write("a/old.jsonl", documents(20))
    nightly.materialize(name="nightly", partitions=1, refresh="* * * * *")
    nightly.write("a/new.jsonl", documents(5, 1))
    return nightly


@pytest.fixture
def ui(project, nightly, page):
    related_sources(project)
    project.write("web/&<img src=x>.jsonl", [{"text": text, "url": "https://a.example"} for text in (MARKUP, MARKUP)])
    project.write("mine.py", STEP)
    project.configure(steps=["mine:obey"], partitions=3)
    project.write("fail", "")
    project.command("build", "recipe.yaml", expect=2)
    with serving(project, page, nightly.file) as ui:
        yield ui


def read_the_corpus(ui, counts):
    """The assets' totals, the report, and from a reason to a removed document."""
    ui.visit("/assets/test/cleaned_text")
    assert ui.figure("documents in") == counts["records"] > ui.figure("this partition: documents in")
    ui.visit("/assets/test/dedup_clusters")
    assert {reason: ui.figure(f"removed: {reason}") for reason in counts["removed"]} == counts["removed"]
    assert ui.figure("documents out") == counts["documents"]
    ui.entry("example pairs").get_by_text(MARKUP).first.wait_for()
    assert ui.page.locator("img[src=x]").count() == 0

    with ui.follow("explorer") as explorer:
        explorer.get_by_role("row", name="exact_duplicate").get_by_role("link").first.click()
        assert explorer.inner_text("h1") == f"{counts['removed']['exact_duplicate']} documents"
        explorer.get_by_role("link", name="<img src=x>.jsonl").click()
        assert "removed as exact_duplicate" in explorer.inner_text("#story")
        assert explorer.inner_text("#text pre") == MARKUP and explorer.locator("img").count() == 0

    ui.visit("/assets/test/verification_report")
    assert ui.figure("tokens") == counts["tokens"]
    with ui.follow("report") as report:
        assert f"{counts['tokens']:,} tokens" in report.inner_text("p")


def test_failing_resuming_backfilling_terminating_and_refreshing(project, nightly, ui):
    releases = project.folder / "out/releases"
    (by_command,) = ui.seen
    ui.visit(ui.address + "/runs")
    ui.page.get_by_text(by_command[:8]).first.wait_for()

    failed = ui.materialize_all()
    assert ui.ending(failed) == "FAILURE" and not releases.exists()
    (project.folder / "fail").unlink()
    ui.visit(f"/runs/{failed}")
    ui.click("Re-execute")
    confirm = ui.page.get_by_role("button", name="Confirm")  # asked for only if the run's backfill has ended
    wait_for(lambda: confirm.is_visible() or failed not in ui.page.url)
    if confirm.is_visible():
        confirm.click()
    assert ui.ending(ui.new_run()) == "SUCCESS" and ui.stale() == set()
    first = project.latest().folder
    read_the_corpus(ui, project.latest().manifest["counts"])

    project.write("web/new.jsonl", documents(9, 70))
    assert wait_for(ui.stale, 120, 2) == {"raw_sources", "verification_report"}
    ui.visit("/assets/test/raw_sources")
    ui.click("Materialize")
    ui.page.get_by_text("Select a partition").click()
    ui.click("001", "menuitem")
    ui.click("002", "menuitem")
    ui.click("Launch")
    assert ui.ending(some := ui.new_run()) == "SUCCESS" and "cleaned_text" in ui.stale()
    events = ui.instance.all_logs(some, dg.DagsterEventType.ASSET_MATERIALIZATION)
    assert sorted(event.asset_materialization.partition for event in events) == ["001", "002"]

    project.write("stall", "")
    stalling, worker = ui.materialize_all(), ui.stalled_worker()
    of_the_run = [worker.parent(), *worker.parent().children(recursive=True)]
    ui.visit(f"/runs/{stalling}")
    ui.click("Terminate")
    ui.click("Terminate 1 run")
    assert ui.ending(stalling) == "CANCELED"
    wait_for(lambda: not any(map(alive, of_the_run)), 60)
    assert list(releases.iterdir()) == [first] == [project.latest().folder]

    (scheduled,) = wait_for(lambda: ui.runs(scheduled=True), 300, 0.5)
    assert ui.ending(scheduled) == "SUCCESS"
    assert len(nightly.latest().kept) == 25 and len(nightly.latest().manifest["lineage"]) == 1

    processes = ui.server.children(recursive=True)
    ui.server.send_signal(signal.SIGINT)
    assert ui.server.wait(60) == 0
    wait_for(lambda: not any(map(alive, processes)), 10)
    terminal = (project.folder / "terminal.txt").read_text()
    assert "The explorer is at" in terminal and " - ERROR - " in terminal and "AssertionError" in terminal
    assert not re.search('- (DEBUG|INFO) -|Stack Trace|File "', terminal)
