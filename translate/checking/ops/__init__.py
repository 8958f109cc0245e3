"""Checks each distinct op by itself."""
