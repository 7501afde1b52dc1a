"""Renders Word's docx files, by way of HTML."""
