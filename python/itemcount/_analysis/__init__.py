"""Prevalences, comparisons, likelihoods and diagnostics."""
