"""Measures decontamination: recall on planted items, false removals among real documents, and CPU time."""
