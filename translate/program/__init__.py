"""The one graph of a program, and what is read from it: scopes, selections, pieces, bundles and cost."""
