"""What every stage runs on: the store of cached results, fingerprints, workers, locks and progress."""
