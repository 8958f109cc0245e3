"""Shardings and collectives."""
