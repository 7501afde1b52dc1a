"""What users do before and after a build: `init`, `plan`, `explain`, `publish`, `trainer-config` and `gc`."""
