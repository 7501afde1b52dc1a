"""Failures that are reported to the user as one message, without a traceback."""


class CorpusError(Exception):
    """A mistake in a recipe or a damaged input. The message names the file or key, the cause and the remedy."""


class VerificationError(CorpusError):
    """A release breaks one of its promises."""
