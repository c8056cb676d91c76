"""What a short-lived process of ours does first. Importing the library never does it."""

import atexit
import gc


def collect_rarely() -> None:
    """Importing torch makes a million objects. Searching them for cycles, again and again and once
    more at exit, would take a large part of a command's or a stage's time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
