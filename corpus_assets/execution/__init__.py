"""Where work runs: the worker processes or the cluster, their memory, and who hears of the progress."""
