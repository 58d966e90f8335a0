"""Draws the pictures of the README and the tutorial."""

from pathlib import Path

import itemcount as ic
import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parents[1] / "docs"
GREY, ORANGE = "#9aa5b1", "#d9730d"


def power_of_designs():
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
    return figure


def the_technique():
    question, prevalence, answers = ic.Poisson(1.5), 0.3, np.arange(7)
    figure, (control, treatment) = plt.subplots(
        1, 2, figsize=(7.6, 3.2), sharey=True, layout="constrained"
    )
    control.bar(answers, question.pmf(answers), color=GREY)
    without_trait = (1 - prevalence) * question.pmf(answers)
    with_trait = prevalence * np.append(0, question.pmf(answers[:-1]))
    treatment.bar(answers, without_trait, color=GREY, label="Without the trait")
    treatment.bar(
        answers, with_trait, bottom=without_trait, color=ORANGE, label="With the trait: adds 1"
    )
    treatment.legend(frameon=False, loc=(0.54, 0.6), fontsize="small")
    for ax, title, mean in [
        (control, "Control group: the neutral count", question.mean),
        (treatment, "Treatment group: the count, plus 0 or 1", question.mean + prevalence),
    ]:
        ax.axvline(mean, color="black", linestyle="--", linewidth=1)
        ax.text(mean + 0.12, 0.36, f"Mean {mean:.1f}")
        ax.set(xlabel="Answer", xticks=answers, ylim=(0, 0.4))
        ax.set_title(title, fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
    control.set_ylabel("Share of the group")
    return figure


if __name__ == "__main__":
    power_of_designs().savefig(DOCS / "designs.png", dpi=110)
    the_technique().savefig(DOCS / "technique.png", dpi=110)
