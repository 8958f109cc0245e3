"""The inputs that a program or an op is run on."""
