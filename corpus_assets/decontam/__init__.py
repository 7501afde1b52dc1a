"""Finds documents that hold an item of a benchmark."""
