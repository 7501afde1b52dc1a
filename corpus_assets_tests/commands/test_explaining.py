import sys

import numpy as np
import pytest
from click.testing import CliRunner

from corpus_assets.cli.main import corpus
from corpus_assets_tests.support.text import documents, edited

pytestmark = pytest.mark.slow

HOSTILE = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\"> [b](x) \x1b[31m|"


def explain(built, *arguments):
    return (
        CliRunner().invoke(corpus, ["explain", str(built.folder), *map(str, arguments)], catch_exceptions=False).output
    )


def test_a_kept_document_by_uid_and_by_row(every_output):
    built, inputs = every_output
    row = next(row for row in built.kept if row["split"] == 2 and row["source"] == 1)
    story = explain(built, row["uid"], "--full")
    assert story == explain(built, f"{row['file']}:{row['row']}", "--full")
    record = inputs[row["file"], row["row"]]
    assert all(part in story for part in ["kept in test", "test/code.bin", record["repo"], record["text"]])


@pytest.mark.parametrize(
    "file",
    [
        "train/train-00003-of-00008",
        "validation-small/web.bin",
        "flat/train.bin",
        "llmc/test_train_000002.bin",
        "data/train-000001",
        "packed/train-000000",
    ],
)
def test_a_token_offset_leads_to_its_document(every_output, file):
    built = every_output[0]
    if file.startswith(("data", "packed")):
        tokens = sum(built.parquet_rows(folder=file.split("/")[0])[200 * file.startswith("data") :], [])
    else:
        tokens = np.fromfile(
            built.folder / (file.removesuffix(".bin") + ".bin"), "<u2", offset=1024 * file.startswith("llmc")
        )
    for offset in (0, 500, 777):
        lines = dict(
            line.split(":", 1) for line in explain(built, "--token", f"{file}:{offset}").splitlines() if line[0] != " "
        )
        assert built.ids[int(lines["uid"])][int(lines["offset"].split()[1])] == tokens[offset]


def test_a_removed_document_shows_its_twin_its_item_or_its_chain(project):
    a, b, item = documents(3)
    rows = [(a, "one"), (edited(a, 1), "two"), (b, "two"), (b, "three"), ("lone", "three"), (item, "four")]
    project.write("a/a.jsonl", [{"text": text, "repo": repo} for text, repo in rows])
    project.write("bench.jsonl", ["other " * 9, item])
    built = project.source(group={"field": "repo"}).build(
        dedup={"exact": True, "near": True},
        screen=[{"files": "bench.jsonl"}],
        outputs=[{"format": "parquet", "pack": {"length": 4}}],
    )
    near = explain(built, "a.jsonl:1")
    assert f"{built.kept[0]['uid']} (a/a.jsonl:0, source a), similarity 0.9" in near and a[:200] in near
    assert "contaminated: bench.jsonl:1 (100% covered)" in explain(built, "a.jsonl:5")
    links = [
        line.split(maxsplit=1)[1].split(",")[0]
        for line in explain(built, "a.jsonl:4").splitlines()
        if line.startswith("link")
    ]
    assert links == ["to group two: same text", "to group one: near duplicate"]


@pytest.mark.parametrize(
    "target",
    [["12"], ["web/0.jsonl:99999"], ["0.jsonl:1"], ["--token", "flat/val:99999999"], ["--token", "x:1"], ["x"], []],
)
def test_a_wrong_target_is_a_message(project, every_output, target):
    assert project.command("explain", every_output[0].folder, *target, expect=2).stderr.startswith("Error: ")


def test_explaining_loads_neither_dagster_nor_numba(project, every_output):
    program = [sys.executable, "-X", "importtime", "-m", "corpus_assets"]
    imports = project.command("explain", every_output[0].folder, "web/0.jsonl:0", program=program).stderr
    assert "polars" in imports and "numba" not in imports and "dagster" not in imports


@pytest.fixture
def hostile(project):
    text = f"{HOSTILE} secret {documents(1)[0]}"
    project.write(
        "a/<b>x|y.jsonl", [{"text": own, "repo": HOSTILE} for own in (text, text + " more", *documents(9, 1))]
    )
    project.source(group={"field": "repo"}, terms=HOSTILE).configure(dedup={"near": True})
    return project


def test_users_text_stays_text_in_the_report(hostile, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((hostile.build(report={"removed_text": True}).folder / "report.html").as_uri())
    assert page.inner_text("body").count("<script>document.title='run'</script>") == 3
    assert page.locator("script, img").count() == 0 and page.title() != "run"
    assert page.locator("svg:visible").count() == 2 and len(requests) == 1


def test_users_text_stays_text_in_the_card_and_the_terminal_and_removed_text_stays_out(hostile):
    from markdown_it import MarkdownIt

    built = hostile.build()
    card = MarkdownIt().enable("table").render((built.folder / "README.md").read_text())
    assert "&lt;script&gt;" in card and not any(tag in card for tag in ("<script", "<img", "<a ", "<b>"))
    story = explain(built, built.kept[0]["uid"])
    assert "\x1b" not in story and "\\x1b[31m" in story
    assert "secret" not in (built.folder / "report.html").read_text()
