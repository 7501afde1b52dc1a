"""Real text from this machine, and recipes that build from it."""
