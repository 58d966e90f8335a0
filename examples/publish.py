"""From a raw export, which is simulated, to a subgroup table in LaTeX and a report.

It writes subgroups.tex and report.html into the current folder.
"""

from pathlib import Path

import itemcount as ic

survey = ic.Survey.from_file(
    Path(__file__).with_name("export.csv"),
    answer="Q5",
    treated="arm",
    population=["region", "age_band"],
    where="Status!=Survey Preview",
    missing=["Prefer not to say"],
)
analysis = ic.analyze(survey)
latex = analysis.prevalence.table.to_latex(digits=3, caption="Prevalence by region and age")
Path("subgroups.tex").write_text(latex, encoding="utf-8")
analysis.save_report("report.html")
