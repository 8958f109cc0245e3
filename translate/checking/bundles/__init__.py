"""Bundle sets, with the data that their ops meet in a model."""
