"""Custom calls and their meanings."""
