"""Weights that lie outside the ops: blobs and checkpoints."""
