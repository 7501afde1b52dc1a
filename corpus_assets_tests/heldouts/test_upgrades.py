"""A release made by a reader that has since been corrected, so that its records have other texts and uids now."""

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.readers.formats.text import PlainText
from corpus_assets_tests.support.text import documents

TEXTS = documents(30, words=(30, 40))


@pytest.fixture
def earlier(project, monkeypatch):
    """Build with a reader that gives capitals, and exclude one document. Return that release and the excluded row."""
    read = PlainText.read

    def read_capitals(self, request):
        for records in read(self, request):
            records.columns["text"] = [text.upper() for text in records.columns["text"].to_pylist()]
            yield records

    project.write("a/a.txt", "\n".join(TEXTS))
    project.source(separator="line")
    with monkeypatch.context() as old_code:
        old_code.setattr(PlainText, "read", read_capitals)
        old_code.setattr(PlainText, "version", 0)
        excluded = next(row for row in project.build(split={"validation": 2000}).kept if not row["split"])
        return project.build(exclude={"uids": [excluded["uid"]]}), excluded["row"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.txt", "renamed.txt"])
def test_heldouts_and_takedowns_stay_out_of_train(project, earlier, name):
    before, excluded_row = earlier
    (project.folder / "a/a.txt").rename(project.folder / "a" / name)
    for more in (1, 2):  # the second build knows the records by their new uids
        built = project.build()
        kept = [row for row in built.kept if row["file"] == f"a/{name}"]
        assert built.reasons(f"a/{name}") == {excluded_row: "excluded"}
        assert (
            {row["row"] for row in kept if row["split"]} == {row["row"] for row in before.kept if row["split"]} != set()
        )
        project.write("a/z.txt", "\n".join(documents(more, 5)))


def test_a_file_that_was_edited_too_stops_the_build(project, earlier):
    project.write("a/a.txt", "\n".join(["A new first line.", *TEXTS]))
    with pytest.raises(CorpusError, match="a/a.txt: it has changed since .* reads it differently"):
        project.build()
