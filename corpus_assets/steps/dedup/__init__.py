"""Holds the corpus steps behind the keys `dedup.lines` and `dedup.substring`."""
