"""Holds what the corpus steps `topics` and `semantic_dedup` share: their models, and the search among vectors."""
