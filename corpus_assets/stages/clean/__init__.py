"""Step 2: read each piece, clean and screen its text, and compute what dedup compares."""
