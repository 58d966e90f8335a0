"""The paper's tables, which need both the power formulas and simulation."""
