"""The work of unmodified.py."""
