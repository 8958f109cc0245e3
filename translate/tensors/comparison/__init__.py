"""Measures how far two arrays are apart. `checking.judge` says what that means."""
