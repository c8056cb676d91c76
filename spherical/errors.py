"""The error that the command line and the stages show without a traceback."""


class SphericalError(ValueError):
    """Bad input, settings or stored data. The message names the cause."""
