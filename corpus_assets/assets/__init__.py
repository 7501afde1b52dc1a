"""The pipeline as Dagster assets, checks, jobs and schedules."""
