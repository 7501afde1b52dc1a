import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "corpus_assets"
LAYERS = ["errors", "kernels", "recipe", "formats", "store", "execution", "tokenizing", "loader", "stages", "pipeline"]
LAYERS += ["demo", "tools", "assets", "definitions", "cli", "__main__"]
STAGES = ["ingest", "clean", "dedup", "families", "tokenize", "split", "write", "describe", "verify"]


def imports():
    """The parts of the importing module's name below the package, and of the imported one's."""
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from ((own, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield own, node.module.split(".")


def test_imports_run_one_way():
    internal = [(own, other[1:]) for own, other in imports() if other[0] == "corpus_assets" and other[1:]]
    assert len(internal) > 500
    assert [pair for pair in internal if LAYERS.index(pair[1][0]) > LAYERS.index(pair[0][0])] == []
    stages = [
        (own, other) for own, other in internal if own[0] == other[0] == "stages" and {own[1], other[1]} <= {*STAGES}
    ]
    assert [(own, other) for own, other in stages if STAGES.index(other[1]) > STAGES.index(own[1])] == []


def test_only_the_assets_import_dagster():
    assert {own[0] for own, other in imports() if other[0] == "dagster"} == {"assets", "definitions"}
