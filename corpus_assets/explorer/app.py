"""Defines the explorer's routes, and the security headers and error handling that they share."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from corpus_assets.errors import CorpusError
from corpus_assets.explorer.address import HOST
from corpus_assets.explorer.catalog import Catalog
from corpus_assets.explorer.pages import columns, comparison, document, documents, funnel, groups, search, yields
from corpus_assets.explorer.rendering import template
from corpus_assets.explorer.request import PageRequest, Redirect
from corpus_assets.explorer.view import NotFound
from corpus_assets.release.layout import REPORT

# A page gives the values for the template of its own name, or else the text of a file to download.
Page = Callable[[PageRequest], dict[str, Any] | Iterator[str]]

_PAGES: dict[str, Page] = {
    "": funnel.funnel,
    "documents": documents.documents,
    "documents/{uid}": document.document,
    "columns": columns.columns,
    "yield": yields.yields,
    "threshold": columns.threshold,
    "side": columns.side,
    "groups": groups.groups,
    "clusters": groups.clusters,
    "search": search.search,
    "uids.txt": search.matching_uids,
    "compare": comparison.compare,
    "moves": comparison.moves,
    "moved": comparison.moved,
}
_EXCERPT = re.compile(rb"<pre>.*?</pre>", re.DOTALL)  # a report quotes documents without their uids
_NO_EXCERPT = b"<pre>(not shown, since the latest release excludes more documents)</pre>"
_STYLES = "default-src 'none'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
_OWN_SCRIPTS = f"{_STYLES}; script-src 'self'; connect-src 'self'; base-uri 'self'; form-action 'self'; img-src data:"
_HEADERS = {"Content-Security-Policy": _OWN_SCRIPTS, "X-Content-Type-Options": "nosniff"}
_DAMAGE = (OSError, ValueError, pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException)


def explorer_app(catalog: Catalog) -> Starlette:
    """Create the web app. It answers only GET and HEAD, and only requests whose Host header names this machine."""
    routes = [
        Route("/", partial(_index, catalog)),
        Mount("/-", StaticFiles(directory=Path(__file__).with_name("static"))),
        Route(f"/{{name}}/{{release}}/{REPORT}", partial(_answer, catalog, None)),
        *(Route(f"/{{name}}/{{release}}/{path}", partial(_answer, catalog, page)) for path, page in _PAGES.items()),
    ]
    return Starlette(routes=routes, middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])])


def _index(catalog: Catalog, request: Request) -> Response:
    return HTMLResponse(template("index").render(catalog=catalog, view=None), headers=_HEADERS)


def _damaged(error: BaseException) -> str:
    return f"the release cannot be read ({str(error)[:300]}); `corpus verify` checks it"


def _streamed(page: Page, values: dict[str, Any]) -> Iterator[str]:
    try:
        yield from template(page.__name__).generate(values)
    except _DAMAGE as error:  # the status has been sent
        yield Markup('<p class="warning">{}</p>').format(_damaged(error))


def _answer(catalog: Catalog, page: Page | None, request: Request) -> Response:
    """Render a page of a release, or serve its report if `page` is None. An error becomes a message page."""
    view = None
    try:
        view = catalog.view(request.path_params["name"], request.path_params["release"])
        if page is None:  # a release may come from anybody, so its report runs no script
            file = view.release.folder / REPORT
            headers = _HEADERS | {"Content-Security-Policy": f"{_STYLES}; sandbox"}
            if view.texts.withheld.has_later():
                return HTMLResponse(_EXCERPT.sub(_NO_EXCERPT, file.read_bytes()), headers=headers)
            return FileResponse(file, headers=headers, stat_result=file.stat())
        given = dict(request.query_params)
        asked = PageRequest(catalog, view, given | {"uid": request.path_params.get("uid", "")})
        if not isinstance(answer := page(asked), dict):
            return StreamingResponse(answer, media_type="text/plain", headers=_HEADERS)
        values = answer | {"view": view, "manifest": view.manifest, "given": given}
        if any(isinstance(value, Iterator) for value in values.values()):
            return StreamingResponse(_streamed(page, values), media_type="text/html", headers=_HEADERS)
        return HTMLResponse(template(page.__name__).render(values), headers=_HEADERS)
    except Redirect as redirect:
        assert view
        return RedirectResponse(view.base + str(redirect), 303)
    except CorpusError as error:
        message, status = str(error), 404 if isinstance(error, NotFound) else 400
    except _DAMAGE as error:
        message, status = _damaged(error), 500
    return HTMLResponse(template("message").render(message=message, view=view, given={}), status, _HEADERS)
