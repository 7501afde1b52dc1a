"""Reads each EPUB book as one document, with its chapters in the order of its spine."""

from corpus_assets.readers.document_files import DocumentReader


class Epub(DocumentReader):
    suffixes = (".epub",)
    libraries = ("turbohtml",)
    parser = "corpus_assets.extraction.epub:epub_text"
