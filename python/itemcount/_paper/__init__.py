"""The reproduction of the paper's tables, which uses both power formulas and simulation."""
