"""Reads each Word file as one document, with its tracked changes accepted."""

from corpus_assets.readers.document_files import DocumentReader


class Docx(DocumentReader):
    suffixes = (".docx", ".docm")
    libraries = ("turbohtml",)
    parser = "corpus_assets.extraction.word.document:docx_text"
