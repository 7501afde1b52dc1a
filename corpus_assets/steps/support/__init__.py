"""Holds the parsers, patterns, lists and models that steps are built from. No step is defined here."""
