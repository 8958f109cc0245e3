"""Makes and changes IR: single ops, passes, and modules cut out of others."""
