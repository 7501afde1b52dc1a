"""Step 6: meet the token budget, and give whole families to the heldouts."""
