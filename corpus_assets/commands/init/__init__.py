"""`corpus init`: drafts a recipe from the files at hand."""
