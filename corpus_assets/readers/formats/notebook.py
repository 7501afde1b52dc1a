"""Reads each Jupyter notebook as one document, with its cells in order."""

from corpus_assets.readers.document_files import DocumentReader


class Notebook(DocumentReader):
    suffixes = (".ipynb",)
    aliases = ("ipynb",)
    parser = "corpus_assets.extraction.notebooks:notebook_text"
