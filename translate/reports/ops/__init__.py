"""The page and the summary of a report on many ops."""
