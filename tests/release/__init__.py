"""Holds today's code to every release: programs written against it still work, and what it stored opens.

`pinned/COMMIT/` holds what that release did. `python -m tests.release.pin COMMIT` writes it, and nobody
edits it. These tests use only what users can, so that they outlast any change to the service's modules.
"""
