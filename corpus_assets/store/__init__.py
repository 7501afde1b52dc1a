"""The work folder: fingerprints, atomic files, cached results, sorting out of core, and the lock."""
