"""Defines the step `html`, which extracts the main text of web pages."""

from typing import Annotated, Any, Literal, NamedTuple

import pyarrow as pa
from pydantic import Field

from corpus_assets.extraction.charsets import is_garbled
from corpus_assets.extraction.html.sniffing import looks_like_html
from corpus_assets.extraction.media_types import EXTRACTED, HTML, MEDIA_TYPE
from corpus_assets.extraction.parser_process import ParseError, parse_isolated
from corpus_assets.settings import Count
from corpus_assets.steps.protocol import REMOVAL, TEXT, Operator, with_columns
from corpus_assets.steps.support.extras import library_versions

KEPT_SHARE = "html_kept_share"
EXTRACTORS = {
    "fast": "corpus_assets.extraction.html.page:main_text",
    "precise": "corpus_assets.extraction.html.precise:precise_text",
}
_LIBRARIES = {"fast": ("turbohtml",), "precise": ("turbohtml", "trafilatura")}
_SHOWN_CHARS = 2000


class _Extracted(NamedTuple):
    text: str  # for a removed page, only its start
    media_type: str | None
    kept_share: float | None = None
    removal: str | None = None


class Html(Operator):
    """Replaces a page by its main content, as light Markdown. Removes one that has none or defeats the parser.

    Plain text, Markdown and code stay as they are: a parser would join their lines, and delete what looks like a tag.
    """

    version = 2

    extractor: Literal["fast", "precise"] = "fast"
    """`precise` also leaves out what trafilatura sees as outside the article; it is slower, and needs the extra `web`.
    """
    timeout: Annotated[float, Field(ge=0.01, le=3600)] = 10
    """A page that takes more CPU seconds is removed."""
    max_bytes: Count = 10_000_000
    """A larger page is removed."""

    @property
    def speed(self) -> float:
        return 40e6 if self.extractor == "fast" else 5e6

    def ingredients(self) -> Any:
        return library_versions(self.name, "web", *_LIBRARIES[self.extractor])

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        media_types = batch[MEDIA_TYPE].to_pylist() if MEDIA_TYPE in batch.schema.names else [None] * len(batch)
        results = [self._extract(*document) for document in zip(batch[TEXT], media_types, strict=True)]
        columns = {
            TEXT: pa.array([result.text for result in results], pa.large_string()),
            MEDIA_TYPE: pa.array([result.media_type for result in results], pa.string()),
            KEPT_SHARE: pa.array([result.kept_share for result in results], pa.float64()),
            REMOVAL: pa.array([result.removal for result in results], pa.string()),
        }
        return with_columns(batch, columns)

    def _extract(self, document: pa.Scalar, media_type: str | None) -> _Extracted:
        page = document.as_py()
        if not (media_type == HTML if media_type else looks_like_html(page)):
            return _Extracted(page, media_type)
        try:
            if (size := document.as_buffer().size) > self.max_bytes:
                raise ParseError(f"bytes {size} > {self.max_bytes}")
            text, kept_share = parse_isolated(EXTRACTORS[self.extractor], page, timeout=self.timeout)
            if not text or is_garbled(text):
                raise ParseError("the main text is mostly U+FFFD" if text else "no main text")
        except ParseError as error:
            return _Extracted(page[:_SHOWN_CHARS], media_type, None, str(error))
        return _Extracted(text, EXTRACTED, round(kept_share, 4))
