"""Implements `corpus publish`, which copies a release to remote storage."""
