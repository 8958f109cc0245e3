"""Quantized types, and wider floats."""
