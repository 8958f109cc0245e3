"""Facts about kinds of op: calls, collectives, loops, dots and side effects."""
