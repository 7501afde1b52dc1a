"""Keeps work folders and releases in an object store, behind paths that a local cache backs."""
