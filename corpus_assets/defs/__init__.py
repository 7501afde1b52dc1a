"""Defines the pipeline as Dagster assets, checks, jobs, resources and schedules."""
