"""Pilot, sample, tighten `where`, build and diff, on Python's own modules and help texts, beside plain polars."""

import json
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

import polars as pl
import pytest

from corpus_assets_tests.commands.test_sampling import run, sampled
from corpus_assets_tests.support.built import Built


def real_rows():
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-f]*.py"))
    texts = {**topics, **{file.name: file.read_text("utf-8") for file in modules}}
    rows = [{"page": page, "text": part} for page, text in texts.items() for part in text.split("\n\n") if part.strip()]
    return pl.DataFrame(rows[::3][:2000]).with_columns(lines=pl.col("text").str.count_matches("\n") + 1)


def expected(rows, least):
    """The reason of each row, or null, under the recipe below."""
    passes = (pl.col("text").str.len_chars() >= least) & (pl.col("lines") < 20)
    words = pl.col("text").str.extract_all(r"\S+")
    first = pl.struct(words.list.join(" "), passes.alias("passes")).is_first_distinct()
    reason = pl.when(~passes).then(pl.lit("filtered")).when(~first).then(pl.lit("exact_duplicate"))
    return rows.with_columns(reason=reason)


def removed(rows):
    return dict(rows["reason"].drop_nulls().value_counts().rows())


@pytest.mark.slow
def test_the_whole_loop(project):
    rows = real_rows()
    rows.write_parquet(project.write("a/0.parquet", b""), row_group_size=100)
    project.source(keep=["page"], steps=[{"min_chars": {"limit": 1, "annotate": True}}])
    project.configure(where="chars >= 40 AND lines < 20", dedup={"exact": True})
    loose, tight = expected(rows, 40), expected(rows, 120)

    shown = project.command("build", project.file, "--sample", "20%").stdout
    pilot = Built(Path(shown.splitlines()[-1]))
    (recorded,) = project.instance().get_runs()
    assert (recorded.job_name, recorded.is_success, recorded.tags["corpus/sample"]) == ("test_pilot", True, "20%")
    assert not (project.folder / "out/latest").exists() and "Duplicates are undercounted" in shown
    drawn = expected(rows[sorted(row["row"] for row in pilot.kept + pilot.removed)], 40)
    assert pilot.manifest["counts"]["removed"] == removed(drawn) and len(drawn) == pytest.approx(len(rows) / 5, abs=20)
    projected = [line.split()[-1] for line in shown.partition("Projected")[2].splitlines() if "filtered" in line]
    assert projected == [f"{5 * removed(drawn)['filtered']:,}"]

    for one in (filtered := sampled(project, "--reason", "filtered", "-n", 20)):
        row = loose.row(one["row"], named=True)
        assert (one["text"], one["columns"]["page"], one["reason"]) == (row["text"], row["page"], row["reason"])
        assert one["detail"].endswith((f"chars is {len(row['text'])}", f"lines is {row['lines']}"))
    assert len(filtered) == 20

    first = project.run()
    second = project.build(where="chars >= 120 AND lines < 20")
    assert [own.manifest["counts"]["removed"] for own in (first, second)] == [removed(loose), removed(tight)]
    assert second.texts() == tight.filter(pl.col("reason").is_null())["text"].to_list()

    found = json.loads(run("diff", first.folder, second.folder, "--json").stdout)
    was, now = loose["reason"].is_null(), tight["reason"].is_null()
    assert [found[key] for key in ("added", "dropped", "edited")] == [(now & ~was).sum(), (was & ~now).sum(), 0]
    assert found["dropped"] > 200 and [one["key"] for one in found["settings"]] == ["where"]
