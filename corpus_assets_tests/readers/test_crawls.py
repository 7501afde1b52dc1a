"""WARC and WET files."""

import gzip
import random
import zlib

import brotli
import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.readers import warc_records
from corpus_assets.readers.content import zstd
from corpus_assets_tests.support.downloads import PICTURE, TEXTS, read, read_as_drafted

DATE = "2024-02-03T04:05:06Z"
FRENCH = "<p>Le niveau de la rivière a été relevé à l'aube, près de l'écluse."
RUSSIAN = "<p>Уровень воды в реке измеряют каждое утро у старой мельницы."


def record(kind, body, content_type, url="http://a.example/", fields=None):
    headers = {"WARC-Type": kind, "WARC-Target-URI": url, "WARC-Date": DATE, "Content-Type": content_type}
    headers |= {"Content-Length": len(body)} | (fields or {})
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"WARC/1.0\r\n{head}\r\n".encode() + body + b"\r\n\r\n"


def response(body, content_type="text/plain", status=200, headers="", fields=None):
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {content_type}\r\n{headers}\r\n"
    return record("response", head.encode() + body, "application/http; msgtype=response", fields=fields)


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
        ("text/html; charset=windows-874", "ระดับน้ำ", "cp874"),
        ("text/html; charset=x-sjis", "日本語①", "cp932"),
        ("text/html; charset=iso-8859-1", FRENCH, "utf-8-sig"),
        ("text/html; charset=utf-8", FRENCH, "utf-16"),
        ("text/html", '<meta charset="utf-16">é', "utf-8"),
        ("text/html", '<!-- <meta charset="koi8-r"> -->é', "utf-8"),
        ("text/html", f'<style>{" " * 5000}</style><meta charset="koi8-r">Я', "koi8-r"),
        ("application/xhtml+xml", '<?xml version="1.0" encoding="iso-8859-7"?><p>Ω', "iso-8859-7"),
        ("text/html", FRENCH, "cp1252"),
        ("text/html", RUSSIAN, "cp1251"),
        ("text/plain", RUSSIAN, "koi8-r"),
        ("text/html charset=koi8-r", "Я", "koi8-r"),
        ("text/html; charset*0=a; charset*=b", "é", "utf-8"),
    ],
)
def test_a_page_is_decoded_as_a_browser_does(project, content_type, text, encoding):
    project.write("a/a.warc", response(text.encode(encoding), content_type))
    assert read(project).texts == [text]


def test_a_page_without_a_charset_that_is_cut_within_a_character_is_still_utf8(project):
    project.write("a/a.warc", response(RUSSIAN.encode()[:-2], "text/html"))
    assert read(project).texts == [RUSSIAN[:-2] + "\ufffd"]


def test_a_stray_byte_does_not_turn_undeclared_utf8_into_another_charset(project):
    project.write("a/a.warc", response(RUSSIAN.encode() + b"\x92 a", "text/html"))
    assert read(project).texts == [RUSSIAN + "\ufffd a"]


def test_a_page_that_is_mostly_undecodable_or_binary_is_unreadable(project):
    script = f"<script>{'var a = 1;' * 100}</script>"
    bodies = [(script + RUSSIAN).encode("cp1251"), FRENCH.encode("cp1252"), PICTURE]
    project.write("a/a.warc", b"".join(response(body, "text/html; charset=utf-8") for body in bodies))
    found = read(project)
    assert found.texts == [FRENCH.encode("cp1252").decode(errors="replace")]
    assert "mostly U+FFFD" in found.others[0] and "binary data" in found.others[1]


def test_http_encodings_are_undone_unless_the_crawler_did_that(project):
    in_chunks, zipped, page = "Transfer-Encoding: chunked\r\n", "Content-Encoding: gzip\r\n", b"A page."
    stored = [
        (chunked(page), in_chunks),
        (gzip.compress(page), zipped),
        (chunked(gzip.compress(page)), in_chunks + zipped),
        (gzip.compress(page), in_chunks + zipped),
        (page, in_chunks + zipped),
        (gzip.compress(page), ""),
        (b"\r\n" + gzip.compress(page), zipped),
        (gzip.compress(gzip.compress(page)), zipped),
        (gzip.compress(page), "Content-Encoding: deflate\r\n"),
        (zlib.compress(page), "Content-Encoding: Deflate\r\n"),
        (zlib.compress(page, wbits=-15), "Content-Encoding: deflate\r\n"),
        (brotli.compress(page), "Content-Encoding: br\r\n"),
        (zstd.compress(page), "Content-Encoding: zstd\r\n"),
        *((page, f"Content-Encoding: {name}\r\n") for name in ["br", "deflate", "zstd", "UTF-8", "none", ""]),
        (page, f"Set-Cookie: {'a' * 40_000}\r\n"),
    ]
    project.write("a/a.warc", b"".join(response(body, headers=headers) for body, headers in stored))
    assert read(project).texts == ["A page."] * len(stored)


def test_a_response_that_unpacks_past_the_limit_is_unreadable(project):
    project.write("a/a.warc", response(gzip.compress(b"a" * 10_000_000), headers="Content-Encoding: gzip\r\n"))
    assert read(project.source(max_record_bytes=100_000)).others == ["it is larger than max_record_bytes (100,000)"]


def test_truncated_and_partial_responses_can_be_filtered(project):
    responses = [
        response(b"Whole.", headers="Content-Length: 6\r\n"),
        response(b"Cut by the crawler", fields={"WARC-Truncated": "length"}),
        response(b"A range", status=206),
        response(b"Under its length", headers="Content-Length: 900\r\n"),
        response(chunked(b"Within a chunk, long before its end")[:18], headers="Transfer-Encoding: chunked\r\n"),
    ]
    project.write("a/a.warc", b"".join(responses))
    assert read(project).texts == ["Whole.", "Cut by the crawler", "A range", "Under its length", "Within a chunk"]
    assert project.source(where="NOT incomplete").build().texts() == ["Whole."]


@pytest.mark.parametrize("lengths", ["right", "from before the line ends changed"])
def test_headers_may_end_in_line_feeds_alone(project, lengths):
    texts = [text.encode() for text in TEXTS[:3]]
    if lengths == "right":
        blocks = [b"HTTP/1.1 200 OK\nContent-Type: text/plain\n\n" + text for text in texts]
        records = [record("response", block, "application/http;msgtype=response") for block in blocks]
    else:
        records = [response(text, headers="Server: a\r\n" * 5) for text in texts]
    project.write("a/a.warc", b"".join(records).replace(b"\r\n", b"\n").replace(b"WARC/1.0", b"WARC/0.18"))
    assert read(project).texts == TEXTS[:3]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (response(b"Odd." * 9, fields={"Content-Length": 60}), "Content-Length is 60"),
        (response(b"Odd.", fields={"Content-Length": 150}), "Content-Length is 150"),
        (response(b"Odd.", fields={"Content-Length": 10**12}), "Content-Length is 1,000,000,000,000"),
        (response(b"Odd.", fields={"Content-Length": "x"}), "Content-Length is missing"),
        (response(b"Odd.") + b"junk\r\n" * 9, "Content-Length is"),
        (response(b"Odd.", fields={"WARC-Note": "a" * 2_000_000}), "header is larger"),
        (record("response", b"Odd.", "application/http; msgtype=response"), "no status line"),
        (response(b"2\r\nOdd and long.\r\n4\r\nMore\r\n0\r\n\r\n", headers="Transfer-Encoding: chunked\r\n"), "chunks"),
    ],
    ids=["short", "long", "huge", "no number", "junk", "header", "no status", "chunks"],
)
def test_an_odd_record_costs_that_record_only(project, odd, cause):
    project.write("a/a.warc", response(b"Before.") + odd + response(b"After.") + response(b"Last."))
    found = read(project)
    assert found.texts == ["Before.", "After.", "Last."]
    assert len(found.others) == 1 and cause in found.others[0]


def test_records_are_cut_alike_wherever_a_read_ends(project, monkeypatch):
    generator = random.Random(1)
    texts = [*TEXTS[:20], "It starts so:\r\n\r\nWARC/1.0\r\nWARC-Type: warcinfo\r\n\r\nAnd goes on."]
    records = [response(text.encode(), fields={"WARC-Note": "a" * generator.randrange(99)}) for text in texts]
    records.insert(5, response(b"Odd.", fields={"Content-Length": 150}))
    project.write("a/a.warc", b"".join(records))
    for size in (1, 7, 33, 500):
        monkeypatch.setattr(warc_records, "_READ_BYTES", size)
        assert read(project).texts == texts


@pytest.mark.parametrize("damage", ["body", "header", "start", "gzip", "no warc"])
def test_a_damaged_crawl_stops_the_build(project, damage):
    one = response(TEXTS[0].encode())
    data = {
        "body": one + one[:-30],
        "header": one + one[:40],
        "gzip": gzip.compress(one * 2)[:-20],
        "start": one + one[:9],
        "no warc": b"<html>Slow down</html>",
    }
    project.write("a/a.warc" + ".gz" * (damage == "gzip"), data[damage])
    with pytest.raises(CorpusError, match="a/a.warc.*damaged"):
        read(project)


def test_a_record_may_start_with_any_field_and_a_false_chunked_header_costs_no_line(project):
    odd = response(b"2024\nA year.", headers="Transfer-Encoding: chunked\r\n").replace(
        b"1.0\r\n", b"1.0\r\nX-A: 1\r\n", 1
    )
    project.write("a/a.warc", odd + response(b"Next.") + odd)
    assert read(project).texts == ["2024\nA year.", "Next.", "2024\nA year."]
