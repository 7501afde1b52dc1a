"""The files of a release: their names, the manifest and the provenance tables' schemas."""
