"""Plots, reports and files."""
