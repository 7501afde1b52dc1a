"""Step 9: check a release from its own bytes."""
