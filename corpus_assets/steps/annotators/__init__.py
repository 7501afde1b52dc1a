"""These steps add columns. Each module is one step, under its name in a recipe."""
