"""From the chosen documents to a release on the shelf: token files, manifest, verification, and `latest`."""
