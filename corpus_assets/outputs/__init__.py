"""Each output format plans, writes, reads back and checks its own files."""
