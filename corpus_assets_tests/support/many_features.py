"""A recipe that sends every kind of intermediate result from one worker to another."""

from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.embeddings import write_model
from corpus_assets_tests.support.text import documents


def many_features(project, inputs=""):
    """Write the inputs and a model, and configure the recipe to read the inputs from the prefix `inputs`."""
    rows = related_sources(project)
    project.write("good/0.jsonl", documents(20, seed=7))
    project.write("screens/0.jsonl", [rows["web/0.jsonl", 3]["text"]])
    write_model(project.folder / "model")
    model = str(project.folder / "model")
    project.configure(
        sources=[source | {"files": inputs + source["files"]} for source in project.settings["sources"]],
        screen=[{"files": f"{inputs}screens/*"}],
        steps=[{"classify": {"train": {"positive": f"{inputs}good/*"}, "column": "quality"}}],
        clean={"trash": {"cutoff": 2}},
        dedup={"exact": True, "near": True, "lines": True},
        corpus_steps=[
            {"semantic_dedup": {"model": model}},
            {"topics": {"model": model, "clusters": 2}},
            {"rank": "quality"},
        ],
        budget={"where": "quality_rank >= 0.1"},
        outputs=[
            {"format": "megatron", "shards": 4},
            {"format": "parquet", "pack": {"length": 64, "method": "best-fit"}},
            {"format": "flat", "gzip": True},
            {"format": "llmc"},
            {"format": "nanotron", "shards": 2},
            {"format": "documents"},
        ],
    )
    return rows
