"""A `corpus ui` with its daemon, and a browser that uses it."""

import contextlib
import json
import re
import subprocess
import urllib.request
from urllib.parse import urljoin

import psutil

from corpus_assets_tests.support.processes import free_port, running, wait_for
from corpus_assets_tests.support.project import CORPUS

STEP = """
import os, pathlib, time

def obey(batch):
    folder = pathlib.Path(__file__).parent
    assert not (folder / "fail").exists()
    if (folder / "stall").exists():
        (folder / "stalled").write_text(str(os.getpid()))
        time.sleep(600)
    return batch
"""


class WebUi:
    def __init__(self, project, server, address, page, instance):
        self.project, self.server, self.page, self.instance = project, server, page, instance
        self.address = address
        self.seen = self.runs()
        page.route(lambda url: "127.0.0.1" not in url, lambda route: route.abort())
        page.set_default_timeout(120_000)

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=re.compile(name)).last.click()

    def visit(self, path):
        self.page.goto(urljoin(self.address, path))

    def entry(self, name):
        """The value of one of the metadata entries on an asset's page."""
        return self.page.locator("tr", has=self.page.get_by_text(name, exact=True)).first.locator("> td").last

    def figure(self, name):
        return int(self.entry(name).inner_text().replace(",", ""))

    def follow(self, name):
        with self.page.expect_popup() as opened:
            self.entry(name).get_by_role("link").first.click()
        opened.value.wait_for_load_state()
        return opened.value

    def runs(self, scheduled=False):
        return {run.run_id for run in self.instance.get_runs() if (run.job_name == "nightly_build") == scheduled}

    def _new_runs(self):
        # The page's requests pass `route`, and so go on only during a call to Playwright.
        return wait_for(lambda: self.page.wait_for_timeout(500) or self.runs() - self.seen, 300, 0)

    def new_run(self):
        (run,) = self._new_runs()
        self.seen.add(run)
        return run

    def first_new_run(self):
        """The run that a click launched, which may have started another."""
        new = self._new_runs()
        return [run.run_id for run in self.instance.get_runs() if run.run_id in new][-1]

    def open_menu(self, item):
        """Choose an item of the menu beside the job's Materialize all."""
        self.page.goto(self.address)
        self.page.get_by_text("raw_sources").first.wait_for()  # the menu acts on the assets that are loaded by then
        button = self.page.get_by_role("button", name=re.compile("Materialize all"))
        button.locator("xpath=following::button[1]").click()
        self.click(item, "menuitem")

    def ending(self, run):
        return wait_for(lambda: (now := self.instance.get_run_by_id(run)).is_finished and now.status.name, 300, 0.5)

    def materialize_all(self):
        self.page.goto(self.address)
        self.click("Materialize all")
        self.click("^All$")
        self.click("Launch")
        return self.new_run()

    def ask(self, query):
        body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(urljoin(self.address, "/graphql"), body, headers)) as answer:
            return json.load(answer)["data"]

    def stalled_worker(self):
        """Wait until a worker stalls in the step `obey`, and let later ones pass."""
        mark = self.project.folder / "stalled"
        worker = psutil.Process(int(wait_for(lambda: mark.exists() and mark.read_text())))
        mark.unlink(), (self.project.folder / "stall").unlink()
        return worker

    def stale(self):
        """The assets that the UI marks as out of date, in any partition."""
        stale = set()
        for node in self.ask("{assetNodes {assetKey {path} isPartitioned staleStatus}}")["assetNodes"]:
            path, marks = node["assetKey"]["path"], [node["staleStatus"]]
            if path[0] == "nightly":
                continue
            if node["isPartitioned"]:
                query = "{assetNodes(assetKeys: {path: %s}) {staleStatusByPartition}}" % json.dumps(path)  # noqa: UP031
                marks = self.ask(query)["assetNodes"][0]["staleStatusByPartition"]
            if "STALE" in marks:
                stale.add(path[-1])
        return stale


@contextlib.contextmanager
def serving(project, page, *other_recipes):
    """Serve the project's recipe. What the server prints goes to terminal.txt."""
    command = [*CORPUS, "ui", "recipe.yaml", *other_recipes, "--port", free_port(), "--explorer-port", free_port()]
    options = {"cwd": project.folder, "env": project.environment, "stdout": subprocess.PIPE, "text": True}
    with (
        (project.folder / "terminal.txt").open("w") as terminal,
        running(command, stderr=terminal, **options) as server,
    ):
        address = server.stdout.readline().strip()
        with project.instance() as instance:
            yield WebUi(project, server, address, page, instance)
