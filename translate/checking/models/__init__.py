"""Checks a model in steps, locates its fault, and reduces it."""
