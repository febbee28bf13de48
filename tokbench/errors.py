"""The one error that users see."""


class TokbenchError(Exception):
    """A mistake that the user can mend. The message says what is wrong and how to mend it."""
