"""What is taken for what, and the mistakes that recur."""
