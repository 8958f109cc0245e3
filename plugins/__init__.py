"""The built-in plugins, registered by entry point as anyone's would be.

A package's `__init__` declares its flags and imports nothing heavy. What other plugins may use is
there and in its `api` module.
"""
