"""Step 5: train or load the tokenizer, and encode each piece."""
