"""Output formats: each plans, writes, reads back and checks its own files."""
