"""From the chosen documents to a finished release: token files, manifest, verification, and `latest`."""
