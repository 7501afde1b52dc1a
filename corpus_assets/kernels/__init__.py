"""Array code that touches every byte, token or document. It knows nothing of recipes or files."""
