"""What a user reads and clicks in the explorer. The tests share one corpus and one browser."""

import gzip
import json
import re
from types import SimpleNamespace

import pytest
import yaml

from corpus_assets_tests.support.explorer import exploring
from corpus_assets_tests.support.project import Project
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow
NAMES = ["Seán O'Brien", "Seán\nO'Brien", "Seán\xa0O'Brien", "SEA\u0301N O\u2019Bri\xaden"]
FOOTER = "All rights are reserved by the Example Company, and its terms of use apply to this page."
SECRET = "a confidential remark"
CHINESE = "".join(chr(0x4E00 + 7 * n) for n in range(150))
ARABIC = "كِتَابًا", "كُتُبًا"
PROBLEM = {
    "prompt": 'def scale(values: list, factor: int) -> list:\n    """Multiply each of the values by the factor, and '
    'then add one to it.\n    >>> scale([1, 2, 3], 10)\n    [11, 21, 31]\n    """',
    "solution": "    return [factor * value + 1 for value in values][:100]",
}
STAMP = 1_700_000_000_000_000_001


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, tokenizer_file):
    """Three builds: a release, the next one with a site taken down, and a pilot."""
    project = Project(tmp_path_factory.mktemp("browsed"), tokenizer_file)
    texts, plain = documents(130, words=(60, 80)), documents(4, 7, (150, 150))
    for row, name in enumerate(NAMES):
        texts[row] = f"Ask {name} about\x08 it.\r\n{texts[row]}"
    texts[10:80] = [f"{text} wombat" for text in texts[10:80]]
    texts[100:125] = [f"{text} {SECRET}" for text in texts[100:125]]
    web = [
        {"text": text, "url": f"https://{'gone' if 100 <= n < 125 else f'site{n}'}.example/", "stamp": STAMP + n}
        | {"score": 0.1 if 70 <= n < 80 else 0.4 + n % 2 / 2}
        for n, text in enumerate(texts)
    ]
    project.write("web.jsonl", web)
    odd = {
        "footer": [f"{plain[0]} {word}\n{FOOTER}" for word in ("north", "south")],
        "chinese": [CHINESE, CHINESE[:70] + "猫" + CHINESE[71:]],
        "arabic": [f"{plain[1]} {word} end" for word in ARABIC],
        "solution": ["Add two numbers.", "Sum a pair of integers."],
        "leak": [f"import os\n\n{PROBLEM['prompt']}\n{PROBLEM['solution']}\n\nprint(os.name)"],
        "html": [
            "<html><body><nav><a href='/'>Home</a> <a href='/shop'>Shop</a></nav>"
            f"<article><p>{plain[2]}</p><p>{plain[3]}</p></article></body></html>"
        ],
    }
    for name, rows in odd.items():
        answers = [{"answer": "a + b"} if name == "solution" else {} for _ in rows]
        project.write(f"odd/{name}.jsonl", [{"text": text, "answer": None} | answers.pop() for text in rows])
    project.write("odd/a.jsonl", [{"text": f"{text}\n{FOOTER}", "answer": None} for text in documents(12, 8)])
    project.write("items.jsonl.gz", gzip.compress(json.dumps(PROBLEM).encode()))
    source = {"name": "web", "files": "web.jsonl", "group": {"host": "url"}, "keep": ["score", "stamp"], "repeat": 2}
    first = project.build(
        sources=[
            source | {"where": "score >= 0.3"},
            {"name": "odd", "files": "odd/*", "solution": "answer", "steps": ["html"]},
        ],
        screen=[{"name": "exam", "files": "items.jsonl.gz", "fields": list(PROBLEM)}],
        dedup={"exact": True, "near": True, "lines": True},
        split={"validation": 3000},
        partitions=1,
    )
    built = project.build(exclude={"groups": ["gone.example"]})
    pilot = project.run(share=0.5)
    uids = {(row["file"], row["row"]): row["uid"] for row in built.kept + built.removed}
    with exploring(project.file) as site:
        old, base, sampled = (site.base.replace("latest", build.folder.name) for build in (first, built, pilot))
        yield SimpleNamespace(
            project=project, first=first, built=built, web=web, odd=odd, uids=uids, old=old, base=base, pilot=sampled
        )


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Users' browsers keep pages for Back.
        browser = playwright.chromium.launch(
            executable_path=chromium, ignore_default_args=["--disable-back-forward-cache"]
        )
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page(viewport={"width": 375, "height": 800})


def search(page, corpus, text):
    page.goto(corpus.base)
    page.get_by_label("Search").fill(text)
    with page.expect_navigation():  # the page is streamed, so its end comes late
        page.keyboard.press("Enter")
    return page.inner_text("#end")


def follow(page, link):
    with page.expect_navigation():
        link.click()


def listed(page):
    """Return the uids on this page of a list and on all that follow it."""
    uids = []
    while True:
        links = page.locator("article .heading a").evaluate_all("links => links.map(link => link.href)")
        uids += [int(link.rpartition("/")[2]) for link in links]
        if not (following := page.get_by_role("link", name="Next")).count():
            return uids
        follow(page, following.first)


def web_uids(corpus, rows):
    return [corpus.uids["web.jsonl", row] for row in rows]


def open_document(page, corpus, name, row):
    page.goto(f"{corpus.base}documents/{corpus.uids[f'odd/{name}.jsonl', row]}")


def test_a_name_is_found_however_it_is_spelled_and_so_is_a_copied_preview(corpus, page):
    for name in ["seán o'brien", "Seán O\u2019Brien"]:
        assert search(page, corpus, name).startswith("Found in 4 documents: 4 kept")
        assert sorted(listed(page)) == sorted(web_uids(corpus, range(4)))
    for address in ["search?q=Brien", "documents"]:
        page.goto(corpus.base + address)
        preview = page.locator("article", has_text="web.jsonl:1").first.locator("pre").inner_text()
        assert "\\x08" in preview and search(page, corpus, preview).startswith("Found in 1 document:")


def test_a_search_has_a_total_every_page_and_lines_that_keep_the_earlier_takedown(corpus, page):
    wanted = sorted(web_uids(corpus, range(10, 80)))
    assert search(page, corpus, "wombat") == "Found in 70 documents: 60 kept, 10 removed, 0 excluded."
    page.get_by_text("Take down 70 documents").click()
    assert yaml.safe_load(page.inner_text("#takedown pre")) == {"exclude": {"groups": ["gone.example"], "uids": wanted}}
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the uids").click()
    assert list(map(int, download.value.path().read_text().split())) == wanted
    assert sorted(listed(page)) == wanted
    follow(page, page.get_by_role("link", name="10 removed"))
    assert listed(page) == web_uids(corpus, range(70, 80))


def test_excluded_text_is_on_no_page_even_of_an_earlier_release(corpus, page):
    assert search(page, corpus, "confidential") == "Found in 25 documents: 0 kept, 0 removed, 25 excluded."
    (uid,), group = web_uids(corpus, [100]), next(row for row in corpus.built.removed if row["row"] == 100)["group_key"]
    for base in (corpus.base, corpus.old):
        for address in ["search?q=confidential", f"documents/{uid}", f"documents?group={group}"]:
            page.goto(base + address)
            shown = page.text_content("main")
            assert "never shown" in shown and SECRET not in shown and corpus.web[100]["text"][:40] not in shown


def test_a_threshold_counts_frozen_heldouts_apart_and_each_count_leads_to_its_documents(corpus, page):
    kept = [row for row in corpus.built.kept if row["source"] == 0]
    low = [row for row in kept if corpus.web[row["row"]]["score"] < 0.5]
    sides = {
        "#go h2": [row for row in low if not row["split"]],
        "#frozen": [row for row in low if row["split"]],
        "#stay h2": [row for row in kept if row not in low],
    }
    for selector, rows in sides.items():
        page.goto(corpus.base + "columns?name=score&at=0.5")
        assert rows and page.inner_text(f"{selector} a").startswith(f"{len(rows)} ")
        follow(page, page.locator(f"{selector} a"))
        assert listed(page) == [row["uid"] for row in rows]


def test_a_threshold_can_be_loosened(corpus, page):
    page.goto(corpus.base + "columns?name=score&at=0.1")
    assert page.inner_text(".where pre") == "where: score >= 0.1" and "10 filtered by where" in page.inner_text(
        "#scope"
    )
    assert page.locator("#chart .bin").first.locator(".filtered").bounding_box()["height"] > 10
    follow(page, page.locator("#return h2 a"))
    assert listed(page) == web_uids(corpus, range(70, 80))


def test_a_threshold_of_19_digits_is_exact(corpus, page):
    page.goto(f"{corpus.base}columns?name=stamp&at={STAMP + 128}")
    assert page.inner_text(".where pre") == f"where: score >= 0.3 AND stamp >= {STAMP + 128}"
    assert page.inner_text("#stay h2 a") == "2 documents"


def test_a_contaminated_document_is_marked_whole_beside_its_item(corpus, page):
    open_document(page, corpus, "leak", 0)
    for side in ("document", "item"):
        marks = page.locator(f"#benchmark .{side} mark").all_text_contents()
        assert [mark.strip() for mark in marks] == ["\n".join(PROBLEM.values())]


@pytest.mark.parametrize(
    ("name", "marks"), [("footer", ["south", "north"]), ("chinese", ["猫", CHINESE[70]]), ("arabic", ARABIC[::-1])]
)
def test_a_pair_shows_only_its_true_differences(corpus, page, name, marks):
    assert corpus.built.manifest["line_bytes_cut"]
    open_document(page, corpus, name, 1)
    assert page.locator("#twin del, #twin ins").all_text_contents() == list(marks)


def test_a_match_by_solution_says_so(corpus, page):
    open_document(page, corpus, "solution", 1)
    assert "same solution" in page.inner_text("#cause") and "similarity" not in page.inner_text("main")


def test_html_shows_the_text_that_it_left_out(corpus, page):
    open_document(page, corpus, "html", 0)
    assert " ".join(page.locator("#edits del").all_text_contents()).split() == ["Home", "Shop"]
    assert not page.locator("#edits ins").count() and "<p>" not in page.inner_text("#edits")


@pytest.mark.parametrize("address", ["groups?q=gone", "search?q=https://www.gone.example/about"])
def test_an_excluded_site_leads_to_its_documents(corpus, page, address):
    page.goto(corpus.base + address)
    follow(page, page.get_by_role("link", name="gone.example"))
    assert page.inner_text("h1") == "25 documents in the group gone.example"
    assert listed(page) == web_uids(corpus, range(100, 125))


def test_a_groups_tokens_count_its_copies_and_a_cut_list_says_so(corpus, page):
    row = next(row for row in corpus.built.kept if row["source"] == row["split"] == 0)
    page.goto(f"{corpus.base}groups?q=site{row['row']}.example")
    assert page.locator("td").all_text_contents()[3].strip() == str(2 * row["length"])
    page.goto(corpus.base + "groups")
    assert "50 largest" in page.inner_text("#cut")


def test_each_count_of_a_comparison_leads_to_all_its_documents_and_fits_a_phone(corpus, page):
    page.goto(corpus.base + "compare")
    page.locator("#moves table").wait_for()
    assert page.evaluate("[...document.querySelectorAll('td')].every(td => td.getBoundingClientRect().right <= 375)")
    links = page.locator("main a").evaluate_all("links => links.map(link => [link.href, link.textContent])")
    assert sum("moved" in address for address, _ in links) >= 3
    for address, count in links:
        page.goto(address)
        assert page.inner_text("h1").startswith(f"{count} document"), address
    page.goto(next(address for address, _ in links if "after=excluded" in address and "before=train" in address))
    train = [row["uid"] for row in corpus.first.kept if not row["split"]]
    assert listed(page) == [uid for uid in web_uids(corpus, range(100, 125)) if uid in train]


def test_after_back_a_drop_down_agrees_with_its_page(corpus, page):
    for address, name, value in [("documents", "reason", "filtered"), ("columns", "name", "stamp")]:
        page.goto(corpus.base + address)
        before = page.input_value(f"select[name={name}]"), page.inner_text("h1")
        with page.expect_navigation():
            page.select_option(f"select[name={name}]", value)
        page.go_back(wait_until="commit")
        page.wait_for_function("heading => document.querySelector('h1')?.innerText === heading", arg=before[1])
        assert page.input_value(f"select[name={name}]") == before[0] != value


def test_a_pilot_is_labelled_wherever_it_is_named(corpus, page):
    for address in ["", "documents", "columns", "search?q=wombat", "compare"]:
        page.goto(corpus.pilot + address)
        assert "pilot on 50%" in page.inner_text("#pilot") and page.title().endswith("(pilot)")
    name = corpus.pilot.split("/")[-2]
    page.goto(corpus.base + "compare")
    assert f"{name} (pilot)" in page.locator("option").all_text_contents()
    follow(page, page.locator("header .name"))
    assert re.search(rf"{name} \(pilot\)\n.*{corpus.built.folder.name}, the latest", page.inner_text("main"))
