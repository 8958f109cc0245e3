"""Holds one version of a program against an earlier one."""
