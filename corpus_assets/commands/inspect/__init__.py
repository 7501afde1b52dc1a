"""Looks documents up in a release, for `corpus explain`, `sample` and `diff`."""
