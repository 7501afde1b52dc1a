"""Step 3: decide which documents are copies, or relatives of frozen heldouts."""
