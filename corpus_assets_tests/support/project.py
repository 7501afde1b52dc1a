"""A folder with inputs and a recipe, and the ways to build it. From the cheapest to the most complete:

- `stage` runs the stages up to one of them, and writes no release.
- `build` runs all the stages. Use it to test what is in a release.
- `run` and `materialize` call the assets' functions. Use them to test what the assets report, warn of, or skip.
- `command` starts `corpus`, which builds in a Dagster run and with worker processes. It takes seconds.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import yaml

from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.pilot import pilot_of
from corpus_assets.runtime.memory import Sizes
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.workers import Workers
from corpus_assets.stages.context import Context
from corpus_assets_tests.support.built import Built
from corpus_assets_tests.support.stages import run_stages

ORDINARY = Sizes(batch_bytes=4_000_000, run_bytes=50_000_000, page_cache_bytes=10**9)
# Makes small inputs cross every batch and run boundary.
TINY = Sizes(batch_bytes=3000, run_bytes=20_000, column_batch_bytes=3000)
CORPUS = [sys.executable, "-m", "corpus_assets"]


def thread_workers(sizes=ORDINARY, count=1):
    """The work is divided for `count` workers, and one thread does it."""
    return Workers(ThreadPoolExecutor(1), count, sizes)


class Messages(Observer):
    def __init__(self):
        self.heard = []

    def inform(self, message):
        self.heard.append(message)

    warn = inform


class Project:
    def __init__(self, folder, tokenizer):
        self.folder, self.file = folder, folder / "recipe.yaml"
        self.environment = os.environ | {"DAGSTER_HOME": str(folder / "dagster")}
        self.settings = {
            "name": "test",
            "output": "out",
            "partitions": 4,
            "sources": [{"name": "a", "files": "a/*"}],
            "tokenizer": {"load": str(tokenizer)},
            "outputs": [{"format": "megatron"}],
        }

    def write(self, name, content):
        """Bytes and text as they are; a list as JSON Lines, its strings as the field `text`."""
        if isinstance(content, list):
            content = "".join(json.dumps({"text": row} if isinstance(row, str) else row) + "\n" for row in content)
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def configure(self, **settings):
        self.settings = {key: value for key, value in (self.settings | settings).items() if value is not None}
        self.file.write_text(yaml.safe_dump(self.settings))
        return load_recipe(self.file)

    def source(self, **settings):
        self.configure(sources=[{"name": "a", "files": "a/*"} | settings])
        return self

    def run(self, steps=None, keys=None, fresh=False, sizes=ORDINARY, observer=None, share=None):
        """Call the assets' functions in order. Return the release, or the reports if `steps` stop short of one."""
        from corpus_assets.defs.graph import graph_of  # Dagster takes seconds to import, and most tests need none

        recipe, observer = load_recipe(self.file), observer or Messages()
        recipe = pilot_of(recipe, share) if share else recipe
        graph, workers, reports = graph_of(recipe), thread_workers(sizes), {}
        keys = set(range(recipe.partitions)) if keys is None else keys
        for asset in graph:
            if steps is None or asset.name in steps:
                report = reports[asset.name] = asset.run(Context.of(recipe, workers, observer), keys, fresh)
                if report.error:
                    raise report.error
        return Built(report.release, reports, observer.heard) if report.release else reports

    def materialize(self, fresh=False, sizes=ORDINARY, **settings):
        """Change these settings and `run` every asset."""
        self.configure(**settings)
        return self.run(fresh=fresh, sizes=sizes)

    def stage(self, name, sizes=ORDINARY, **settings):
        """Change these settings and run the stages up to this one. Return the `Build`, which opens their results."""
        return run_stages(Context.of(self.configure(**settings), thread_workers(sizes), Messages()), name)[0]

    def build(self, fresh=False, sizes=ORDINARY, workers=1, **settings):
        """Change these settings and run every stage. Return the verified release that `latest` then points to."""
        context = Context.of(self.configure(**settings), thread_workers(sizes, workers), Messages())
        _, candidate = run_stages(context, fresh=fresh)
        built = Built(candidate.release())
        built.messages = context.observer.heard + built.manifest["warnings"]
        return built

    def command(self, *arguments, expect=0, program=CORPUS):
        command = [*program, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == expect, done.stderr[-3000:]
        assert program != CORPUS or "Traceback" not in done.stderr, done.stderr[-3000:]
        return done

    def instance(self):
        from dagster import DagsterInstance

        return DagsterInstance.from_config(self.environment["DAGSTER_HOME"])

    def latest(self):
        return Built((self.folder / self.settings["output"] / "latest").resolve())
