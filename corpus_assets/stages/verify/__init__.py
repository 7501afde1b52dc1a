"""Verifies a release, using nothing but its own files."""
