"""The explorer's own server, in a thread, and its pages as parsed HTML."""

import contextlib
import threading
from urllib.parse import urljoin

import requests
from selectolax.lexbor import LexborHTMLParser

from corpus_assets.explorer.catalog import Catalog
from corpus_assets.explorer.server import Explorer
from corpus_assets_tests.support.processes import free_port


class Site:
    def __init__(self, base):
        self.base = base

    def get(self, page, status=200, **parameters):
        answer = requests.get(urljoin(self.base, page), parameters, timeout=300)
        assert answer.status_code == status, answer.text[-1000:]
        return LexborHTMLParser(answer.text)

    def texts(self, page, selector, **parameters):
        return [node.text() for node in self.get(page, **parameters).css(selector)]

    def uids(self, page, **parameters):
        links = self.get(page, **parameters).css("article .heading a")
        return [int(link.attributes["href"].rpartition("/")[2]) for link in links]


@contextlib.contextmanager
def exploring(*targets):
    catalog = Catalog.of(targets)
    explorer = Explorer(catalog, "--port", free_port())
    thread = threading.Thread(target=explorer.serve)
    thread.start()
    try:
        yield Site(f"{explorer.address}/{catalog.names[0]}/latest/")
    finally:
        explorer.stop()
        thread.join()
