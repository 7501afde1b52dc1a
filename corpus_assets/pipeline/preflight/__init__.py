"""What comes before any real work, in `corpus plan` and in every build: probes, estimates, and the disk check."""
