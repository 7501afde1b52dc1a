"""Steps that act when a document is encoded, and leave its text as it is."""
