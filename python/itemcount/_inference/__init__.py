"""Estimates, tests, fits and diagnostics."""
