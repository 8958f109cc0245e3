"""Portable artifacts."""
