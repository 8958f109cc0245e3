"""Looks for faults with random programs: makes them, runs them, and sorts out what fails."""
