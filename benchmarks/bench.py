"""What the cases share: a folder, the real corpus, its tokenizer, and inputs that are made once."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks import made_text, real_text
from benchmarks.measure import Usage, build, listed, stage_seconds
from corpus_assets.release.folder import ReleaseFolder

REPEATS = 3


@dataclass
class Bench:
    folder: Path
    corpus: Path
    screen: Path | None
    baseline: Path | None = None

    @cached_property
    def tokenizer(self) -> Path:
        """Training it also compiles the kernels and creates Dagster's instance, as any first build does."""
        if not (self.folder / "tokenizer").exists():
            _, release = build(self.folder / "ours", real_text.recipe_for(self.corpus, None, self.screen))
            shutil.copytree(release.folder / "tokenizer", self.folder / "tokenizer")
        return self.folder / "tokenizer"

    @cached_property
    def prose(self) -> made_text.Prose:
        return made_text.Prose(self.corpus)

    def made(self, name: str, make: Callable[[Path], None]) -> Path:
        path = self.folder / "inputs" / name
        if not path.with_suffix(".ready").exists():
            shutil.rmtree(path, ignore_errors=True)
            path.parent.mkdir(exist_ok=True)
            make(path)
            path.with_suffix(".ready").touch()
        return path

    def run(
        self, label: str, recipe: dict[str, Any], keep: bool = False, sample: str | None = None
    ) -> tuple[Usage, ReleaseFolder]:
        usage, release = build(self.folder / "ours", recipe, keep, sample=sample)
        print(f"{label:28}{usage}\n{'':28}{listed(stage_seconds(self.folder / 'ours'))}", flush=True)
        return usage, release

    def on_files(self, label: str, files: Path) -> tuple[Usage, ReleaseFolder]:
        recipe = real_text.recipe_for(self.corpus, self.tokenizer, self.screen)
        small_heldouts = {"validation": 200_000, "test": 50_000}
        return self.run(label, recipe | {"sources": [{"name": "text", "files": f"{files}/*"}], "split": small_heldouts})

    def tenfold_corpus(self) -> Path:
        return self.made("tenfold", lambda path: made_text.multiply(self.corpus, path, 10))
