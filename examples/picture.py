"""Draws the README's picture."""

from pathlib import Path

import itemcount as ic
import matplotlib.pyplot as plt
import numpy as np

prevalence, question = (0.1, 0.2), ic.Poisson(2)
designs = {
    "Shared": ic.Design.shared(prevalence, question),
    "Double": ic.Design.double(prevalence, ic.Paired(question, question)),
    "Classic": ic.Design.classic(prevalence, question),
}
totals = np.linspace(100, 40_000, 200)
figure, ax = plt.subplots(figsize=(6.4, 3), layout="constrained")
for name, design in designs.items():
    needed = ic.sample_size(design).n_total
    (line,) = ax.plot(totals, ic.power(design, totals), label=f"{name}: {needed:,}")
    ax.plot(needed, 0.8, "o", color=line.get_color())
ax.legend(title="Needed for a power of 0.8", frameon=False)
ax.set(xlim=(0, 40_000), ylim=(0, 1), xlabel="Respondents in all", ylabel="Power")
ax.xaxis.set_major_formatter("{x:,.0f}")
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).parents[1] / "docs" / "designs.png", dpi=110)
