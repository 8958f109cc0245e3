"""What an op must give, and how far it may be off."""
