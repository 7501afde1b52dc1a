"""The manifest's and the report's bytes and tokens by language."""

import pytest

from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow


def test_sizes_are_those_of_the_written_documents_also_after_a_refresh(project):
    languages = ["en", "<b>ru", None]
    rows = [{"text": text + " я" * (at % 3), "language": languages[at % 3]} for at, text in enumerate(documents(90))]
    language_of = {row["text"]: row["language"] for row in rows}
    project.source(keep=["language"], repeat=2).configure(split={"validation": 2000}, dedup={"exact": True})
    for given in (rows[:60] + rows[:5], rows[30:]):  # some heldouts lose their records
        project.write("a/1.jsonl", given)
        built, expected = project.build(), {}
        for ids in built.ids.values():
            text = built.tokenizer.decode(ids[:-1])
            if language := language_of[text]:
                size = expected.setdefault(language, {"documents": 0, "tokens": 0, "bytes": 0})
                for key, amount in zip(size, [1, len(ids), len(text.encode())], strict=True):
                    size[key] += amount
        assert built.manifest["languages"] == expected
    assert built.manifest["carried"]
    ratio = expected["<b>ru"]["bytes"] / expected["<b>ru"]["tokens"]
    assert f'&lt;b&gt;ru<td class="n">{ratio:.2f}' in (built.folder / "report.html").read_text()


def test_a_column_that_holds_no_codes_gives_no_table(project):
    project.write("a/1.jsonl", [{"text": text, "language": {"en": 0.9}} for text in documents(5)])
    built = project.source(keep=["language"]).build()
    assert "languages" not in built.manifest and "<h2>Languages" not in (built.folder / "report.html").read_text()
