"""The groups around each op: name scopes and layers."""
