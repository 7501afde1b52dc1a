"""Step 8: write the provenance, manifest, card and report."""
