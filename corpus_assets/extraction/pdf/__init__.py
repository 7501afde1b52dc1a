"""Turns the glyphs on a PDF's pages back into paragraphs, lists, tables and code, in reading order."""
