"""The errors that reach users as a message, never as a traceback."""


class BlindpaneError(Exception):
    """Bad input or usage. The message gives the file, the place and the remedy."""


class WriteError(BlindpaneError):
    """Something could not be saved. What was on disk before is unchanged."""


class DamagedLog(BlindpaneError):
    """A session is not as its writer left it."""


class Held(BlindpaneError):
    """Another process is the session's writer."""


class Refused(BlindpaneError):
    """The review protocol does not allow this step. The message is safe to show blind."""
