"""`url_blocklist`, against `urllib.parse`, and with lists as they are published."""

import gzip
import random
from urllib.parse import urlsplit

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.steps.support import url_lists
from corpus_assets_tests.support.steps import applied, details


def blocked(urls, folder=None, **lists):
    return details({"url_blocklist": lists}, ["text"] * len(urls), folder, url=urls)


def test_a_domain_blocks_itself_and_what_is_below_it(tmp_path, monkeypatch):
    monkeypatch.setattr(url_lists, "_BLOCK_BYTES", 100)
    rng = random.Random(0)

    def host(least):
        return ".".join(rng.choices(["a", "b", "ab", "ba", "a-b", "com", "co"], k=rng.randint(least, 4)))

    listed = {host(2) for _ in range(60)}
    (tmp_path / "list").write_text("\n".join(sorted(listed)))
    starts, ends = ["http://", "HTTPS://", "http://user:a.b@", "//"], ["", "/a.b", ":80/", "?x=a.com", "#@a.b", "./"]
    urls = [rng.choice(starts) + rng.choice([str, str.upper])(host(1)) + rng.choice(ends) for _ in range(2000)]
    hosts = ["." + urlsplit(url).hostname.rstrip(".") for url in urls]
    expected = [own.endswith(tuple("." + domain for domain in listed)) for own in hosts]
    assert list(map(bool, blocked(urls, tmp_path, domains="list"))) == expected
    assert 200 < sum(expected) < 1800


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notepad.txt", "\ufeffBad.org \r\n\r\nbücher.de\r\n".encode()),
        ("hosts", b"# a list\n::1 localhost\n0.0.0.0 bad.org # why\n127.0.0.1\txn--bcher-kva.de\n"),
        ("adblock.txt", "! a list\n||bad.org^\n*.bücher.de".encode()),
        ("urls.gz", gzip.compress("https://bad.org/\n.bücher.de".encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_lists_are_read_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    urls = ["http://www.bad.org/", "http://BÜCHER.de", "xn--bcher-kva.de/a", "http://notbad.org", None]
    international = "domain xn--bcher-kva.de"
    assert blocked(urls, tmp_path, domains=name) == ["domain bad.org", international, international, None, None]


def test_words_match_whole(tmp_path):
    urls = ["http://a.org/Best-CASINO_1", "http://casino.org", "http://a.org/?q=the%20casino", "http://a.org/casinos"]
    assert blocked(urls, tmp_path, words=["Casino"]) == ["word casino"] * 3 + [None]
    noted = applied({"url_blocklist": {"words": ["casino"], "annotate": True}}, ["text"] * 4, url=urls)
    assert noted["url_blocked_by"] == ["word casino"] * 3 + [None] and "_removal" not in noted


def test_a_letter_outside_ascii_is_part_of_a_word_whatever_else_the_batch_holds():
    paths = {"Casino-1": "word casino", "casinoé": None, "casino%C3%A9": None, "a—casino": "word casino"}
    urls = [f"http://a.org/{path}" for path in paths]
    assert blocked(urls, words=["casino"]) == list(paths.values())
    assert [blocked([url], words=["casino"])[0] for url in urls] == list(paths.values())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"domains": "bad.org"}, r"there is no file bad.org.*a list is written \[bad.org\]"),
        ({"domains": ["bad.org/page"]}, "'bad.org/page' can match nothing"),
        ({"words": ["two words"]}, "can match nothing"),
        ({"domains": "wide.txt"}, "save it as UTF-8"),
        ({"domains": ["bad.org"], "column": "link"}, r"add `keep: \[link\]`"),
    ],
)
def test_a_mistake_is_named(tmp_path, settings, message):
    (tmp_path / "wide.txt").write_text("bad.org", "utf-16")
    with pytest.raises(CorpusError, match=message):
        blocked(["http://a.org"], tmp_path, **settings)
