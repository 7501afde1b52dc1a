"""Defines the files of a release: their names, the manifest and the provenance tables' schemas."""
