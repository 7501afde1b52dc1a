"""These steps edit text. Each module is one step, under its name in a recipe."""
