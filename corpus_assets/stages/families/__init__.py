"""Step 4: join related documents into families."""
