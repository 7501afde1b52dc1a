"""Reads each PDF as one document, in reading order and without running heads."""

from corpus_assets.readers.document_files import DocumentReader


class Pdf(DocumentReader):
    suffixes = (".pdf",)
    libraries = ("pypdfium2", "pyspellchecker")
    parser = "corpus_assets.extraction.pdf.document:pdf_text"

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        return head.startswith(b"%PDF-")
