"""The step `html`."""

from typing import Annotated, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from corpus_assets.extraction.parser_process import PageError, main_text
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.operators.protocol import REMOVAL, TEXT, Operator, with_columns
from corpus_assets.operators.support.extras import library_versions
from corpus_assets.settings import Count

_LIBRARIES = {"fast": ("resiliparse", "selectolax"), "precise": ("trafilatura",)}
_TAG = "<[A-Za-z!/][^<>]*>"
_SHOWN_BYTES = 2000


class Html(Operator):
    """Replaces a page by its main text. Removes one that has none, is too large, or defeats the parser.

    A document without tags, such as a crawl's plain text file, stays as it is: a parser would join its lines.
    """

    extractor: Literal["fast", "precise"] = "fast"
    timeout: Annotated[float, Field(ge=0.01, le=3600)] = 10  # CPU seconds for one page
    max_bytes: Count = 10_000_000

    @property
    def speed(self) -> float:
        return 40e6 if self.extractor == "fast" else 6e6

    def ingredients(self) -> Any:
        return library_versions(self.name, "web", *_LIBRARIES[self.extractor])

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        pages, texts, details = Ragged.from_strings(batch[TEXT]), [], []
        for row, has_tags in enumerate(pc.match_substring_regex(batch[TEXT], _TAG).to_pylist()):
            text, detail = self._extract(pages[row].data) if has_tags else (pages[row].tobytes(), None)
            texts.append(text)
            details.append(detail)
        return with_columns(batch, {TEXT: pa.array(texts, pa.large_string()), REMOVAL: pa.array(details, pa.string())})

    def _extract(self, page: memoryview) -> tuple[bytes, str | None]:
        """The text; or, for a page that goes, its start and the cause."""
        try:
            if len(page) > self.max_bytes:
                raise PageError(f"bytes {len(page)} > {self.max_bytes}")
            if not (text := main_text(page, self.extractor, self.timeout)).strip():
                raise PageError("no main text")
        except PageError as error:
            return bytes(page[:_SHOWN_BYTES]).decode(errors="ignore").encode(), str(error)
        return text, None
