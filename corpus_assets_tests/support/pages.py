"""Web pages around a known article, and WARC files of them."""

import gzip
import html
import uuid

_MENU = "".join(f'<li><a href="/{name}">{name}</a></li>' for name in ("Home", "World", "Sport", "Subscribe"))


def page_around(article):
    return f"""<!DOCTYPE html><html><head><title>The Daily</title><style>p {{margin: 0}}</style>
<script>var tracker = "<p>no text</p>";</script></head><body><header><nav><ul>{_MENU}</ul></nav></header>
<div class="cookie-banner">We use cookies. <button>Accept</button></div><main><article>{article}</article></main>
<aside class="sidebar"><ul>{_MENU}</ul></aside><footer>Copyright The Daily</footer></body></html>"""


def paragraphs(text):
    return "".join(f"<p>{html.escape(line)}</p>" for line in text.splitlines())


def warc_record(url, page):
    """One response, compressed alone, as in Common Crawl's files."""
    body = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n" + page.encode()
    headers = {
        "WARC-Type": "response",
        "WARC-Record-ID": f"<{uuid.uuid5(uuid.NAMESPACE_URL, url).urn}>",
        "WARC-Date": "2024-01-01T00:00:00Z",
        "WARC-Target-URI": url,
        "WARC-Identified-Payload-Type": "text/html",
        "Content-Type": "application/http; msgtype=response",
        "Content-Length": len(body),
    }
    head = "WARC/1.0\r\n" + "".join(f"{key}: {value}\r\n" for key, value in headers.items())
    return gzip.compress(head.encode() + b"\r\n" + body + b"\r\n\r\n", 6, mtime=0)
