"""`corpus publish`: copies a release to a remote place."""
