"""Implements `corpus explore`, a local, read-only web app for a release and its documents."""
