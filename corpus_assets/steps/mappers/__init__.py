"""Steps that edit text. Each module is one step, under its name in a recipe."""
