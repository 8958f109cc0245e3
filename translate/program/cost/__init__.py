"""Flops and memory, counted from types alone."""
