"""What spans are like: their surface, their exposure in training and their learned shape."""
