"""Simulation studies of power and accuracy, and batches of surveys."""
