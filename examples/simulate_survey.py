"""Writes the CSV files beside this one. Everything in them is simulated.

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
# Those who often go to the cinema also go out for other things.
pilot["concerts"] = rng.binomial(pilot["cinema"], 0.5) + rng.poisson(0.7, 300)
pilot["meals"] = rng.binomial(pilot["cinema"], 0.6) + rng.poisson(2.0, 300)

# The double design: group A has the sensitive item in q1, and group B in q2.
count, outings = 4000, rng.poisson(0.6, 4000)
first = rng.random(count) < 0.5
double = {
    "region": survey["region"][:count],
    "group": np.where(first, "A", "B"),
    "q1": outings + rng.poisson(0.7, count) + yes[:count] * first,
    "q2": outings + rng.poisson(1.2, count) + yes[:count] * ~first,
    "age": age[:count],
}

# Two sensitive items share one control group.
arm = rng.choice(["none", "tax", "vote"], count)
added = np.select([arm == "tax", arm == "vote"], [yes[:count], rng.random(count) < 0.4])
items = {"region": survey["region"][:count], "arm": arm, "y": rng.poisson(1, count) + added}

# A list of three neutral items.
applies = rng.binomial(3, expit(0.01 * (age[:count] - 45)))
listed = {"arm": survey["arm"][:count], "y": applies + (yes & treated)[:count], "age": age[:count]}

files = {"survey": survey, "pilot": pilot, "double": double, "items": items, "list": listed}
for name, columns in files.items():
    Path(__file__).with_name(f"{name}.csv").write_text(ic.Table.from_columns(columns).to_csv())

# The survey as a raw Qualtrics export, with previews, a refusal code and one tiny subgroup.
band = np.select([age < 35, age < 60, age < 90], ["18-34", "35-59", "60-89"], "90+")
raw = {
    "Status": np.where(np.arange(len(age)) < 5, "Survey Preview", "IP Address"),
    "Q5": np.where(survey["q5"] == "", "Prefer not to say", survey["q5"]),
    "arm": survey["arm"],
    "region": survey["region"],
    "age_band": band,
}
exported = {
    name: [name, f'{{"ImportId":"{name}"}}', *values[:4000]] for name, values in raw.items()
}
Path(__file__).with_name("export.csv").write_text(ic.Table.from_columns(exported).to_csv())
