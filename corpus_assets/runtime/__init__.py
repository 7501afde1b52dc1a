"""Every stage runs on this package: the store of cached results, fingerprints, workers, locks and progress."""
