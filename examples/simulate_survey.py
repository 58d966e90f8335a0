"""Writes survey.csv and pilot.csv beside this file. Everything in them is simulated.

The true prevalence rises with youth, and is about 0.17 in the north and 0.32 in the south.
"""

from pathlib import Path

import itemcount as ic
import numpy as np
from scipy.special import expit

rng = np.random.default_rng(2027)
count = 8000
south = rng.random(count) < 0.5
age = np.clip(rng.normal(48 - 6 * south, 14), 18, 90).round().astype(int)
treated = rng.random(count) < 0.5
yes = rng.random(count) < expit(-1.6 + 0.7 * south - 0.02 * (age - 45))
answer = rng.poisson(np.where(south, 1.2, 0.9)) + yes * treated
survey = {
    "region": np.where(south, "south", "north"),
    "arm": np.where(treated, "treatment", "control"),
    "q5": np.where(rng.random(count) < 0.005, "", answer.astype(str)),
    "admits": (yes & (rng.random(count) < 0.5)).astype(int),
    "age": age,
    "weight": rng.lognormal(0, 0.25, count).round(2),
}
pilot = {
    "cinema": rng.negative_binomial(4, 0.77, 300),
    "flights": rng.negative_binomial(1, 0.3, 300),
}
for name, columns in {"survey": survey, "pilot": pilot}.items():
    Path(__file__).with_name(f"{name}.csv").write_text(ic.Table.from_columns(columns).to_csv())
