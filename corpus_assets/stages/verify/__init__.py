"""Checks a release from its own bytes."""
