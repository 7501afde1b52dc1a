"""Reads tab-separated values, as CSV whose delimiter is a tab unless the header shows another."""

from corpus_assets.readers.formats.csv import Csv


class Tsv(Csv):
    suffixes = (".tsv", ".tab")
    delimiters = "\t,;|"
