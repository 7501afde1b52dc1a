"""`corpus plan` and a pilot's projection: say what a build would give."""
