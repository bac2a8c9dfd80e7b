"""Files and folders of every format. Start at `opening.py`."""
