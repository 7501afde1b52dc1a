"""`corpus explore`, on its own server. test_web_ui.py comes to it from Dagster."""

import datetime
import json
import random
import re
import shutil
import signal
import subprocess
from types import SimpleNamespace
from urllib.parse import urljoin

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
import yaml

from corpus_assets.explorer.marks import differences
from corpus_assets.kernels.lexer import token_spans
from corpus_assets_tests.release.test_stored_releases import unpack
from corpus_assets_tests.support.explorer import Site, exploring
from corpus_assets_tests.support.processes import free_port, running
from corpus_assets_tests.support.project import CORPUS, Project
from corpus_assets_tests.support.text import awkward, documents, edited, lexical_tokens

pytestmark = pytest.mark.slow
MARKUP = "</pre>\"'><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"
FILE = "web/<img src=x>.parquet"
COLUMNS = ["score", "stars", "day", "spelled_day", "spelled_number", "flag", "tags", "<b>order</b>"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, tokenizer_file):
    """Two releases of a source with columns and one without. Texts, groups, a file and a column are full of markup."""
    project, rng = Project(tmp_path_factory.mktemp("explored"), tokenizer_file), random.Random(1)
    texts, (item,) = [f"{MARKUP} {text}" for text in documents(60)], documents(1, 5, (30, 30))
    texts[1:6] = [
        near := edited(texts[0], 1),
        near,
        "<b>short</b>",
        f"{texts[4]} {item} 😀 end",
        f"{texts[5]} a@b.org 😀",
    ]
    days = [datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC) + datetime.timedelta(n * 9) for n in range(60)]
    columns = [
        pa.array([None if n == 9 else n % 10 / 10 for n in range(60)], pa.float32()),
        [int(10 ** (6 * rng.random() ** 8)) - 1 for _ in range(60)],
        days,
        [day.isoformat() for day in days],
        [str(n) for n in range(60)],
        [n % 3 == 0 for n in range(60)],
        [[n] if n % 4 else None for n in range(60)],
        [MARKUP if n % 3 else "other" for n in range(60)],
    ]
    table = {"text": texts, "site": [MARKUP if n < 12 else f"site{n}" for n in range(60)]}
    pq.write_table(pa.table(table | dict(zip(COLUMNS, columns, strict=True))), project.write(FILE, ""))
    project.write("plain/old.jsonl", documents(20, 2))
    project.write("items.jsonl", [*documents(1, 6), item])
    web = {"name": "web", "files": "web/*", "group": {"field": "site"}, "keep": COLUMNS, "steps": ["pii"]}
    first = project.build(
        sources=[web, {"name": "plain", "files": "plain/*"}],
        clean={"min_chars": 20},
        screen=[{"files": "items.jsonl"}],
        dedup={"exact": True, "near": True},
        split={"validation": 4000, "validation_small": 2000},
        partitions=1,
    )
    project.write("plain/old.jsonl", documents(25, 3))
    built = project.build(where="length(text) < 950")
    uids = {row["row"]: row["uid"] for row in built.kept + built.removed if row["file"] == FILE}
    with exploring(project.file) as site:
        yield SimpleNamespace(project=project, first=first, built=built, site=site, texts=texts, item=item, uids=uids)


def numbers(text):
    return [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", text)]


def test_every_number_of_the_funnel_leads_to_its_documents(corpus):
    site, built = corpus.site, corpus.built
    lengths = {row["uid"]: row["length"] for row in built.kept + built.table("carried")}
    links = {(link.attributes["href"], *numbers(link.text())) for link in site.get("").css("td a[href^=documents]")}
    assert len(links) > 25 and {"past=filtered", "only=carried", "split=validation-small"} <= {
        href.partition("?")[2] for href, _ in links
    }
    for href, shown in links:
        if numbers(site.texts(href, "h1")[0])[0] != shown:  # then it counts their tokens
            assert sum(lengths[uid] for skip in (0, 20, 40, 60) for uid in site.uids(href, skip=skip)) == shown
    listed = [uid for skip in range(0, 100, 20) for uid in site.uids("documents", only="records", skip=skip)]
    assert listed == [row["uid"] for row in built.kept + built.removed]


def test_a_document_shows_its_edits_columns_tokens_twin_and_benchmark_words(corpus):
    site, uids, texts = corpus.site, corpus.uids, corpus.texts
    page = site.get(f"documents/{uids[5]}")
    assert page.css_first("#text pre").text() == texts[5].replace("a@b.org", "email@example.com")
    assert page.css_first("#edits h3").text() == "pii" and "org" in [one.text() for one in page.css("#edits del")]
    assert "score = 0.5" in page.css_first("#story").text()
    tokens = page.css("#tokens span")
    assert [int(id) for span in tokens for id in span.attributes["title"].split()] == corpus.built.ids[uids[5]]
    assert "".join(span.text() for span in tokens) == page.css_first("#text pre").text() + "<|endoftext|>"
    (old, new), near = (
        next(pair for pair in zip(*map(str.split, texts[:2]), strict=True) if pair[0] != pair[1]),
        uids[1],
    )
    assert [word.strip(".") for word in site.texts(f"documents/{near}", "#twin del, #twin ins")] == [
        new,
        old.strip("."),
    ]
    assert site.texts(f"documents/{uids[4]}", "#benchmark mark") == [corpus.item] * 2
    assert site.texts(f"documents/{uids[3]}", "#text pre") == ["<b>short</b>"]


def test_a_kept_document_shows_the_item_that_a_screen_reported(project):
    before, item = documents(2, words=(30, 30))
    project.write("items.jsonl", [item])
    project.write("a/a.jsonl", [f"{before} {item}"])
    built = project.build(screen=[{"name": "exam", "files": "items.jsonl", "action": "report"}])
    with exploring(project.file) as site:
        page = site.get(f"documents/{built.kept[0]['uid']}")
    assert "exam item 0 (items.jsonl:0), 100% covered" in page.css_first("#story").text()
    assert [marked.text() for marked in page.css("#benchmark mark")] == [item, item]


def test_groups_clusters_and_search(corpus):
    site, uids = corpus.site, corpus.uids
    assert site.texts("groups", "td a")[0] == MARKUP and site.texts("groups", "td.text a", q="SITE59") == ["site59"]
    assert site.uids("clusters") == [uids[0]] and "2 copies removed" in site.texts("clusters", "article")[0]
    assert site.uids("documents", cluster=uids[0]) == [uids[0], uids[1], uids[2]]
    assert site.uids("search", q=corpus.item[:60].upper()) == [uids[4]]
    assert site.texts("search", "h1", q=f" {uids[7]} ") == [f"Document {uids[7]}"]
    assert len(site.uids("search", q="<script>")) == 50 and site.texts("search", "#end", q=".*") == [
        "Found in 0 documents."
    ]


def test_two_releases_are_compared(corpus):
    site, (old, new) = corpus.site, (set(own.ids) for own in (corpus.first, corpus.built))
    cells = site.texts("compare", "td")
    assert {"where", '"length(text) < 950"', "plain/old.jsonl", "filtered"} <= set(cells)
    (summary,) = site.texts("moves", "p", **{"with": corpus.first.folder.name})
    assert numbers(summary) == [len(new - old), len(old - new), 0, len(old & new)]


def test_a_pasted_where_line_removes_what_the_page_said(corpus, project):
    """Each line is tried on a source of its own, with the same documents."""
    kept = [row for row in corpus.built.kept if row["source"] == 0]
    table = pq.read_table(corpus.project.folder / FILE).take([row["row"] for row in kept])
    thresholds = ["0.7", "3", "2020-06-02", "2020-06-02", "9", "true", "true", MARKUP]
    sources, expected = [], []
    for number, (name, at) in enumerate([*zip(COLUMNS, thresholds, strict=True), ("(bytes of text)", "700")]):
        page = corpus.site.get("columns", name=name, source="web")
        if chart := page.css_first("#chart"):
            assert sum(json.loads(chart.attributes["data-chart"])["documents"]) == len(kept) - (name == "score") * (
                9 in [row["row"] for row in kept]
            )
        page = corpus.site.get("threshold", name=name, at=at, source="web", keep="rest" * (number % 2))
        pq.write_table(table, project.write(f"{number}.parquet", ""))
        line = yaml.safe_load(page.css_first(".where pre").text())
        sources.append({"name": f"s{number}", "files": f"{number}.parquet", "steps": ["pii"], "keep": COLUMNS} | line)
        expected.append(numbers(page.css_first("#stay h2").text())[:2])
        failing = sum(numbers(count.text())[0] for count in page.css("#go h2, #frozen"))
        assert 0 < expected[-1][0] == len(kept) - failing < len(kept)
    counts = project.build(sources=sources, partitions=1).manifest["counts"]["sources"]
    assert [[own["documents"], own["tokens"]] for own in counts] == expected
    assert corpus.site.texts("threshold", ".where small", name="score", at="0.3") == ["Under the source web:"]
    assert corpus.site.texts("threshold", ".where pre", name="(bytes of text)", at="5") == [
        "where: length(text) < 950 AND octet_length(text) >= 5"
    ]


def test_in_a_browser_the_threshold_moves_and_markup_stays_text(corpus, page):
    site, uids, fetched, errors = corpus.site, corpus.uids, [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.set_default_timeout(60_000)
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto(site.base + "columns?name=spelled_number")
    page.locator("#chart .bin").nth(30).click()
    assert "Documents: 1" in page.locator("#chart .tip:visible").inner_text()
    assert page.input_value("#slider") == "30" and page.locator("#chart .bin.goes").count() == 30
    page.locator("#slider").fill("20")
    page.get_by_text(f"where: spelled_number >= {page.input_value('[name=at]')}").wait_for()
    going = sum(
        row["source"] == row["split"] == 0 and row["row"] < int(page.input_value("[name=at]"))
        for row in corpus.built.kept
    )
    assert going > 10 and page.inner_text("#go h2").startswith(f"Go: {going} documents")
    pages = ["documents", f"documents/{uids[1]}", f"documents/{uids[5]}", "groups", "clusters", "search?q=</pre>"]
    for address in [*pages, "columns?name=<b>order</b>"]:
        page.goto(site.base + address, wait_until="networkidle" if "columns" in address else "load")
        assert "<script>document.title='run'</script>" in page.inner_text("main"), address
        assert page.locator("img, script:not([src])").count() == 0 and page.title() != "run"
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, address
    assert not errors and all(url.startswith(urljoin(site.base, "/")) for url in fetched)


def test_wrong_requests_get_a_message_and_other_hosts_and_methods_nothing(corpus):
    site = corpus.site
    for page, status, words in [
        ("documents/12", 404, "no document"),
        ("documents/" + "9" * 30, 400, "not a whole number"),
        ("documents?reason=typo", 404, "too_short"),
        ("documents?source=<b>", 404, "no source '<b>'"),
        ("threshold?name=score&at=nan", 400, "not a number"),
        ("columns?name=typo", 404, "no column"),
        ("/test/0009-gone/", 404, "no release"),
        ("/other/latest/", 404, "serves test"),
    ]:
        assert words in site.get(page, status).css_first(".warning").text()
    assert site.uids("documents", skip=10**15) == []
    for page in ["manifest.json", "..%2F..%2Frecipe.yaml", "/-/..%2Fapp.py"]:
        site.get(page, 404)
    assert requests.get(site.base, headers={"Host": "other.example"}).status_code == 400
    assert requests.post(site.base).status_code == 405
    assert requests.get(site.base + "report.html").content == (corpus.built.folder / "report.html").read_bytes()


def test_the_command_serves_a_copied_release_from_its_own_files_and_writes_nothing(corpus, project):
    copy = shutil.copytree(corpus.built.folder, project.folder / "copied [1]")
    (copy / "manifest.json").write_text((copy / "manifest.json").read_text().replace('"plain"', json.dumps(MARKUP)))
    before, port = {file: file.stat().st_mtime_ns for file in project.folder.rglob("*")}, free_port()
    with running([*CORPUS, "explore", copy, "--port", port], stdout=subprocess.PIPE, text=True) as server:
        site = Site(server.stdout.readline().strip())
        assert {own.laddr for own in server.net_connections() if own.status == "LISTEN"} == {("127.0.0.1", port)}
        assert MARKUP in site.texts("", "#sources a") and not site.get("").css("img")
        assert site.texts(f"documents/{corpus.uids[0]}", "#text pre") == [corpus.texts[0]]
        assert "give the recipe" in site.texts(f"documents/{corpus.uids[3]}", ".warning")[0]
        assert site.uids("search", q="EMAIL@example") == [corpus.uids[5]]
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0
    assert before == {file: file.stat().st_mtime_ns for file in project.folder.rglob("*")}
    (copy / "provenance/removed.parquet").write_text("damaged")
    with exploring(copy) as site:
        assert "corpus verify" in site.get("clusters", 500).text()
        next(copy.glob("train/*.idx")).write_text("damaged")
        assert "corpus verify" in site.get("search", 500, q="absent").text()
    (copy / "report.html").unlink()
    (copy / "report.html").symlink_to(project.write("private.txt", "private"))
    with exploring(copy) as site:
        assert "leads out of the release" in site.get("report.html", 400).text()


@pytest.mark.parametrize("kind", ["format-1", "documents", "packed", "best-fit"])
def test_releases_of_other_kinds_open_without_their_work_folder(project, kind):
    if kind == "format-1":
        built = unpack(project, kind)
    else:
        project.write("a/a.jsonl", documents(9))
        packed = {"format": "parquet", "pack": {"length": 16, "order": "fragment-curriculum"}}
        best_fit = {"format": "parquet", "pack": {"length": 100, "method": "best-fit"}}
        built = project.build(outputs=[{"packed": packed, "best-fit": best_fit}.get(kind, {"format": kind})])
        shutil.rmtree(project.folder / "out/work")
    with exploring(built.folder) as site:
        for page in ["", "/", "documents", "columns", "threshold?at=500", "groups", "clusters", "compare"]:
            site.get(page)
        uid = site.uids("search", q=documents(9)[4][30:90] if kind != "format-1" else "ba")[0]
        (text,) = site.texts(f"documents/{uid}", "#text pre")
        assert "ba" in text if kind == "format-1" else documents(9)[4].startswith(text[:300])


def test_marks_add_up_to_their_texts_and_follow_the_lexer():
    rng = random.Random(0)
    for _ in range(300):
        before, after = awkward(rng), awkward(rng)
        assert ["".join(own[side] for own in differences(before, after)) for side in (0, 1)] == [before, after]
        assert [before[start:end] for start, end in zip(*token_spans(before), strict=True)] == lexical_tokens(before)
