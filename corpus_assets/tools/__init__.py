"""What users do before and after a build: draft a recipe, explain a document, publish a release."""
