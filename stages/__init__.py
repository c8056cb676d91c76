"""One module for each stage of dvc.yaml: take its settings, call the library, write files."""

import atexit
import gc

# Importing torch makes a million objects. Searching them for cycles, again and again and once
# more at exit, would take a large part of a short stage's time.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
