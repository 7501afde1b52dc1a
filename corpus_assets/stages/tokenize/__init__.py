"""Gets the recipe's tokenizer, and encodes each piece with it."""
