"""Factorizations in plain ops: one algorithm for each, and each library's calls mapped onto those."""
