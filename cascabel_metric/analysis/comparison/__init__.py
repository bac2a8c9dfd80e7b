"""Several systems on one test set: which really differ, where, and what they say of the gold."""
