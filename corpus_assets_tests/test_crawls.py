"""WARC and WET files."""

import gzip

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.downloads import PICTURE, TEXTS, read, read_as_drafted

DATE = "2024-02-03T04:05:06Z"


def record(kind, body, content_type, url="http://a.example/"):
    headers = {"WARC-Type": kind, "WARC-Target-URI": url, "WARC-Date": DATE, "Content-Type": content_type}
    head = "".join(f"{name}: {value}\r\n" for name, value in (headers | {"Content-Length": len(body)}).items())
    return f"WARC/1.0\r\n{head}\r\n".encode() + body + b"\r\n\r\n"


def response(body, content_type="text/plain", status=200, headers=""):
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {content_type}\r\n{headers}\r\n"
    return record("response", head.encode() + body, "application/http; msgtype=response")


def chunked(data):
    return b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data)


def test_wet_gives_url_date_and_text_and_is_grouped_by_host(project):
    urls = [f"http://h{number % 6}.example/{number}" for number in range(len(TEXTS))]
    records = [record("conversion", text.encode(), "text/plain", url) for text, url in zip(TEXTS, urls, strict=True)]
    wet = b"".join(map(gzip.compress, [record("warcinfo", b"software: x", "application/warc-fields"), *records]))
    found = read_as_drafted(project, {"CC-0.warc.wet.gz": wet, "wet.paths.gz": gzip.compress(b"a/CC-0.warc.wet.gz")})
    assert found.texts == TEXTS and project.settings["sources"][0]["group"] == {"host": "url"}
    assert read(project.source(files="in/CC*", keep=["url", "date"])).columns == [
        {"url": url, "date": DATE} for url in urls
    ]


def test_only_successful_text_responses_are_documents_and_the_rest_are_counted(project):
    request = record("request", b"GET / HTTP/1.1\r\n\r\n", "application/http; msgtype=request")
    others = [
        request,
        request,
        response(b"Gone.", status=404),
        response(b"", status=301),
        response(PICTURE, "image/png"),
    ]
    project.write("a/a.warc", b"".join([*others, response(b"A page.")]))
    built = project.build()
    assert built.texts() == ["A page."] and built.reasons() == dict.fromkeys(range(5), "skipped")
    for cause in ["5 of 6 records", "2 as it is a request record", "status is 404", "content is image/png"]:
        assert cause in built.manifest["warnings"][0]


@pytest.mark.parametrize(
    ("content_type", "text", "encoding"),
    [
        ("text/html; charset=windows-1251", "Привет", "cp1251"),
        ('text/html; charset="ISO-8859-1"', "“café”", "cp1252"),
        ("text/html", '<meta charset="shift_jis">日本語', "shift_jis"),
        ("text/html; charset=utf-8", '<meta charset="koi8-r">é', "utf-8"),
        ("text/plain; charset=nonsense", "é", "utf-8"),
    ],
)
def test_a_page_is_decoded_by_its_declared_charset(project, content_type, text, encoding):
    project.write("a/a.warc", response(text.encode(encoding), content_type))
    assert read(project).texts == [text]


def test_http_encodings_are_undone_unless_the_crawler_did_that(project):
    in_chunks, zipped, page = "Transfer-Encoding: chunked\r\n", "Content-Encoding: gzip\r\n", b"A page."
    stored = [
        (chunked(page), in_chunks),
        (gzip.compress(page), zipped),
        (chunked(gzip.compress(page)), in_chunks + zipped),
        (gzip.compress(page), in_chunks + zipped),
        (page, in_chunks + zipped),
    ]
    project.write("a/a.warc", b"".join(response(body, headers=headers) for body, headers in stored))
    assert read(project).texts == ["A page."] * len(stored)


@pytest.mark.parametrize("damage", ["body", "header", "gzip", "junk", "no warc"])
def test_a_damaged_crawl_stops_the_build(project, damage):
    one = response(TEXTS[0].encode())
    data = {
        "body": one + one[:-30],
        "header": one + one[:40],
        "gzip": gzip.compress(one * 2)[:-20],
        "junk": one + b"junk\r\n" * 9 + one,
        "no warc": b"<html>Slow down</html>",
    }
    project.write("a/a.warc" + ".gz" * (damage == "gzip"), data[damage])
    with pytest.raises(CorpusError, match="a/a.warc.*damaged"):
        read(project)
