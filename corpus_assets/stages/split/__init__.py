"""Meets the token budget, and gives whole families to the heldouts."""
