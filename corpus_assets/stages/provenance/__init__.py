"""Writes the provenance tables, the counts, the card and the report."""
