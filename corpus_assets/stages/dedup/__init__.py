"""Decides which documents are copies, or relatives of frozen heldouts."""
