"""The benchmarks. Each prints its own figures."""
