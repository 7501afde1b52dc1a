"""Probes the inputs, estimates the costs and checks the disk, in `corpus plan` and before every build."""
