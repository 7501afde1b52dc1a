"""The steps that edit, measure and remove documents."""
