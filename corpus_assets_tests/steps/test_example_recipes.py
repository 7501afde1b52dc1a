"""The example recipes for a crawl and for code, from files to a verified release."""

from pathlib import Path

import pytest
import yaml

import corpus_assets
from corpus_assets_tests.support.pages import page_around, paragraphs, warc_record
from corpus_assets_tests.support.steps import ENGLISH, GERMAN, library_files

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples/recipes"


def built_from(example, project):
    """With the tests' own tokenizer."""
    settings = yaml.safe_load((EXAMPLES / example).read_text())
    return project.materialize(**{key: settings[key] for key in ("sources", "dedup", "outputs")})


def test_a_crawl_becomes_its_good_english_articles(project):
    articles = {
        "https://a.org/flood": ENGLISH + "\nWrite to ann@a.org if you can help.\nRead our privacy policy first.",
        "https://b.org/copy": ENGLISH + "\nWrite to bob@b.org if you can help.",
        "https://c.org/xxx/flood": ENGLISH,
        "https://d.de/flut": GERMAN,
        "https://e.org/spam": "Come and buy the best shoes of the year here today.\n" * 9,
        "https://f.org/short": ENGLISH[:200],
        "https://g.org/draft": ENGLISH + "\nLorem ipsum dolor sit amet.",
        "https://h.org/list": ENGLISH.replace(".", ""),
    }
    records = [warc_record(url, page_around(paragraphs(text))) for url, text in articles.items()]
    project.write("crawl/a.warc.gz", b"".join(records))
    built = built_from("fineweb.yaml", project)
    assert built.texts() == [ENGLISH + "\nWrite to email@example.com if you can help."]
    reasons = "exact_duplicate url_blocklist language gopher_repetition gopher_quality c4_quality fineweb_quality"
    assert built.reasons() == dict(enumerate(reasons.split(), 1))
    documents = corpus_assets.open_release(built.folder).documents().collect()
    assert documents.select("url", "language").rows() == [("https://a.org/flood", "en")]
    assert not [name for name in documents.columns if name.startswith("_")]
    assert built.manifest["step_counts"] == {"pii.emails": 2}
    assert "pii.emails 2" in (built.folder / "README.md").read_text().replace("\\", "")
    assert project.materialize(clean={"min_chars": 5}, fresh=True).manifest["step_counts"] == {"pii.emails": 2}


def test_code_loses_its_licence_headers_keys_and_generated_files(project):
    licence = "".join(f"# {line}\n" for line in ENGLISH.splitlines()) + "\n"
    bodies = [text[-400:].strip() + "\n" for text in list(library_files().values())[:60]]
    bodies = [f"KEY = 'AKIA{'Q7' * 8}'\n", *(body for body in bodies if "@" not in body)]
    for number, body in enumerate(bodies):
        project.write(f"repositories/r{number % 5}/{number}.py", licence + body)
    project.write("repositories/r0/app.min.js", "var a=1;" * 200)
    built = built_from("code.yaml", project)
    assert [row["reason"] for row in built.removed] == ["code_quality"]
    assert sorted(built.texts()) == sorted(["KEY = '<SECRET>'\n", *bodies[1:]])
