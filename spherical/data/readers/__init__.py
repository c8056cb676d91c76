"""One reader for each way of keeping a data set. `formats.py` picks among them."""
