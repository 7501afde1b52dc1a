"""Readers that turn input files into batches of records."""
