"""Tells saved web pages from whole files whose text must stay as it is, and decodes the pages."""

import contextlib
import re

from corpus_assets.extraction.media_types import HTML, PLAIN
from corpus_assets.readers.detection import suffix_of

_CODE = ".py .js .jsx .ts .tsx .c .h .cc .cpp .hpp .cs .java .kt .scala .go .rs .rb .php .swift .lua .sh .jl"
CODE_SUFFIXES = frozenset(_CODE.split())
MARKUP_SUFFIXES = frozenset([".md", ".markdown", ".mdx", ".rmd", ".qmd", ".rst", ".adoc", ".org", ".tex"])
_OTHER_TEXT_SUFFIXES = ".txt .text .log .json .jsonl .csv .tsv .yaml .yml .toml .ini .cfg .css .sql .r .pl .vue .svelte"
_MEDIA_TYPES = {
    # A crawler keeps the name of the script that made a page.
    **dict.fromkeys([*CODE_SUFFIXES - {".php"}, *MARKUP_SUFFIXES, *_OTHER_TEXT_SUFFIXES.split()], PLAIN),
    **dict.fromkeys([".html", ".htm", ".xhtml"], HTML),
}


def media_type_of(name: str) -> str | None:
    """Return the media type that a file's suffix implies, or None."""
    return _MEDIA_TYPES.get(suffix_of(name))


def unread_format(name: str, data: bytes) -> str | None:
    """Return the reason to skip a file that is not prose, such as RTF or a saved page's script, or else None."""
    if data.startswith(b"{\\rtf"):
        return "it is RTF, which is not read; save it as .docx"
    if suffix_of(name) in (".mht", ".mhtml"):
        return "it is a web archive, which is not read; save it as HTML"
    if re.search(r"_files/[^/]+\.(css|js)(\.download)?$", name):
        return "it is a script or style sheet of a saved page"
    return None


def decode_saved_page(page: bytes) -> str:
    """Decode a saved web page as a browser does, but prefer UTF-8 where it is valid.

    Tools convert pages to UTF-8 and leave their old meta tags.
    """
    if b"\x1b" not in page:  # ISO-2022-JP is valid UTF-8 too
        with contextlib.suppress(UnicodeDecodeError):
            return page.decode()
    from corpus_assets.extraction.charsets import decode_page

    return decode_page(page)
