"""Makes releases of given texts, unchanged, for the benchmarks of `corpus ablate`."""

from pathlib import Path

from corpus_assets_tests.support.project import Project


def release_of(folder: Path, name: str, texts: list[str]) -> Path:
    """Build in this process and without Dagster, which would take longer than the build."""
    project = Project(folder / name, None)
    project.write("a/texts.jsonl", texts)
    return project.build(name=name, partitions=1, tokenizer=None, outputs=[{"format": "documents"}]).folder
