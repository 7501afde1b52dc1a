"""The work folder: fingerprints, atomic files, cached results and the workers that fill them."""
