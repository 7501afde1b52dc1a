"""These steps remove documents. Each module is one step, under its name in a recipe."""
