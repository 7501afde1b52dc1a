"""Folders of documents, saved pages and notes: as recipes read them, and as `corpus init` drafts them."""

import gzip
from contextlib import chdir
from pathlib import Path

import pytest
import yaml

from corpus_assets.commands.init.recipe_draft import draft_recipe
from corpus_assets.errors import CorpusError
from corpus_assets.extraction.media_types import EXTRACTED, HTML, MEDIA_TYPE, PLAIN
from corpus_assets.readers import document_files, registry
from corpus_assets.readers.files import Span
from corpus_assets.readers.formats.notebook import Notebook
from corpus_assets.readers.formats.pdf import Pdf
from corpus_assets.readers.records import read_records
from corpus_assets.stages.ingest.source_files import list_sources
from corpus_assets_tests.readers.files import cell, column, docx, epub, notebook, paragraph, pdf
from corpus_assets_tests.support.downloads import PICTURE, ROWS, TEXTS, lines, read, tar, zipped

MARKDOWN = "# Use\n\n<p>Write</p> `<div>` or `<br>`\n\n    if (a<b && c>d)\n\nand end with\n<|endoftext|>\n"
PAGE = f"<!DOCTYPE html><html><body><p>{TEXTS[0]}</p></body></html>"
DOCUMENTS = {
    "a.pdf": pdf(column(["From a PDF."])),
    "b.DOCX": docx(paragraph("From Word: <b> is bold.")),
    "c.epub": epub("<p>From a book.</p>"),
    "d.ipynb": notebook(cell("markdown", "From a notebook.")),
}
RENDERED = ["From a PDF.", "From Word: <b> is bold.", "From a book.", "From a notebook."]


def write(project, files, folder="a"):
    for name, content in files.items():
        project.write(f"{folder}/{name}", content)


def drafted(project, path="a"):
    """Return the drafted sources, which become the project's."""
    with chdir(project.folder):
        sources = yaml.safe_load(draft_recipe([path], Path()).text)["sources"]
    project.configure(sources=sources)
    return sources


@pytest.mark.parametrize(
    "settings", [{"files": "a"}, {"files": "a/*"}, {"files": ["a/*.pdf", "a/[b-z]*"]}, {"separator": "file"}]
)
def test_documents_need_no_further_key(project, settings):
    write(project, DOCUMENTS | {"e.md": MARKDOWN, "f.png": PICTURE})
    assert read(project.source(**settings)).texts == [*RENDERED, MARKDOWN]


@pytest.mark.parametrize(
    "files",
    [
        {"a.zip": zipped(DOCUMENTS)},
        {"a.tar.gz": gzip.compress(tar(DOCUMENTS))},
        {f"{name}.gz": gzip.compress(content) for name, content in DOCUMENTS.items()},
        {name.removesuffix(".pdf"): content for name, content in DOCUMENTS.items()},
    ],
    ids=["zip", "tar", "compressed", "no suffix"],
)
def test_documents_are_read_in_archives_and_compressed(project, files):
    write(project, files)
    assert read(project.source(files="a")).texts == RENDERED
    drafted(project)
    assert read(project).texts == RENDERED


def test_a_bad_file_costs_only_itself_unless_the_recipe_sets_a_limit(project):
    bad = {"cut.pdf": DOCUMENTS["a.pdf"][:200], "cut.pdf.gz": gzip.compress(DOCUMENTS["a.pdf"])[:99]}
    write(project, DOCUMENTS | bad | {"scan.pdf": pdf([]), "~$b.docx": b"\x05Alice", "page.html": PAGE})
    with pytest.raises(CorpusError, match="over its max_unreadable"):
        project.source(files="a", max_unreadable="1%").build()
    built = project.source(files="a").build()
    assert built.texts() == [*RENDERED, PAGE] and "kept as HTML" in built.manifest["warnings"][-1]
    listed = {row["file"]: row["reason"] for row in built.removed}
    assert listed == {"a/scan.pdf": "skipped", "a/~$b.docx": "skipped"} | {f"a/{name}": "unreadable" for name in bad}


def hang(data):
    while True:
        pass


@pytest.mark.slow
def test_a_file_that_hangs_its_parser_is_listed(project, monkeypatch):
    monkeypatch.setattr(Notebook, "parser", f"{__name__}:hang")
    monkeypatch.setattr(document_files, "BASE_SECONDS", 0.1)
    write(project, {"a.ipynb": "{}", "b.md": MARKDOWN})
    found = read(project)
    assert found.texts == [MARKDOWN] and found.others == ["the parser took over 0.1 s"]


def test_a_missing_library_is_named_and_versions_reach_the_fingerprint(project, monkeypatch):
    assert registry.reader_versions("pdf")["pypdfium2"].startswith("5.")
    monkeypatch.setattr(Pdf, "libraries", ("no-such-library",))
    write(project, {"a.pdf": DOCUMENTS["a.pdf"]})
    with pytest.raises(CorpusError, match=r'needs no-such-library; run `pip install ".\[documents\]"`'):
        project.build()


@pytest.mark.parametrize("files", ["a", "a/*"])
def test_a_pdf_beside_tables_is_listed(project, files):
    write(project, {"data.jsonl": lines(ROWS), "paper.pdf": DOCUMENTS["a.pdf"]})
    found = read(project.source(files=files))
    assert found.texts == TEXTS and "only a source with separator: file" in found.others[0]


def test_a_notebook_can_still_be_read_raw_or_as_json(project):
    write(project, {"d.ipynb": DOCUMENTS["d.ipynb"]})
    assert read(project.source(separator="file", format="text")).texts == [DOCUMENTS["d.ipynb"].decode()]
    found = read(project.source(text="source", keep=["cell_type"]))
    assert found.texts == ["From a notebook."] and found.columns == [{"cell_type": "markdown"}]


@pytest.mark.parametrize(
    ("text", "declared", "encoding", "settings"),
    [
        ("测量河水的水位", "gb2312", "gb18030", {}),
        ("水位を測る", "iso-2022-jp", "iso-2022-jp", {}),
        ("rivière", "utf-8", "utf-16", {}),
        ("rivière", "iso-8859-1", "utf-8", {}),
        ("уровень", "iso-8859-1", "cp1251", {"encoding": "cp1251"}),
    ],
)
def test_a_saved_page_is_decoded(project, text, declared, encoding, settings):
    page = f'<html><meta charset="{declared}"><p>{text}</p></html>'
    write(project, {"a.htm": page.encode(encoding), "index.php?id=1": page.encode(encoding)})
    assert read(project.source(**settings)).texts == [page, page]


def test_whole_files_say_what_they_are(project):
    write(project, {"a.md": "a", "b.py": "b", "c.xhtml": "c", "d.unknown": "d", "e.pdf": DOCUMENTS["a.pdf"]})
    (source,) = list_sources(project.configure())
    batches = [next(read_records(Span(file), source.settings, ["text"], 1000)) for file in source.files]
    assert [records.columns[MEDIA_TYPE][0] for records in batches] == [PLAIN, PLAIN, HTML, None, EXTRACTED]


@pytest.mark.parametrize("path", ["a", "a/1.md"])
def test_init_leaves_markdown_as_it_is(project, path):
    write(project, {f"{number}.md": MARKDOWN * 3 for number in range(3)})
    assert "steps" not in drafted(project, path)[0] and set(read(project).texts) == {MARKDOWN * 3}


@pytest.mark.slow
@pytest.mark.parametrize("tables", [{}, {"export/tickets.jsonl": lines(ROWS[1:])}])
def test_init_reads_all_of_a_mixed_folder(project, tables):
    notes = {
        "README.md": MARKDOWN,
        "hr/memo.txt": "Dear all,\n\nsee <a> and <b>.\n".encode("utf-16"),
        "web/a.html": PAGE,
    }
    write(project, DOCUMENTS | notes | tables | {"logo.png": PICTURE, "hr/cut.pdf": b"%PDF-1.7"})
    assert drafted(project)[-1]["steps"] == ["html"]
    expected = [*RENDERED, MARKDOWN, "Dear all,\n\nsee <a> and <b>.\n", *(TEXTS if tables else TEXTS[:1])]
    assert sorted(project.build().texts()) == sorted(expected)
