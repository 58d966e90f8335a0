"""Regression of the prevalence on covariates."""
