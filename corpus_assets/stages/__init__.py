"""The work of a build, a folder for each stage. No stage knows of Dagster."""
