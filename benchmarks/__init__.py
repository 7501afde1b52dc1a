"""Speed, memory and quality, measured side by side. Run `python -m benchmarks --help`."""
