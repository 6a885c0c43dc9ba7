"""The measurements of cliffs.py, a family to a module."""
