"""Pairs the ops of two programs, and finds what differs. Only `--diff` and `--graph` use it."""
