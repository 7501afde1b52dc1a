"""Parses and checks a `where`, and rewrites it as SQL that polars can evaluate."""
