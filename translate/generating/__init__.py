"""Makes valid programs with no model. The checks that exist then judge them."""
