"""Runs corpus steps over the documents that survive dedup."""
