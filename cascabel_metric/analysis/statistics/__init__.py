"""How sure the scores are, what each kind of error costs, and where a system is weak."""
