"""Prevalence as a function of covariates."""
