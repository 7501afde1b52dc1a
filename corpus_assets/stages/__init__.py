"""The steps from raw files to a verified release. They know nothing of Dagster."""
