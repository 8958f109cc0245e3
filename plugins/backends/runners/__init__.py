"""Code that also runs under `--backend-python`, where `translate` is not installed and Python may be old.

So each file here imports only numpy and its own backend. A runner has `start`, which gives facts about the
backend, and `compiled`, which makes an executable.
A `ConnectionError` means that the backend cannot be used at all.
"""
