"""The dialects other than StableHLO."""
