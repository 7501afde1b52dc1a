"""Step 7: order the documents and write the token files."""
