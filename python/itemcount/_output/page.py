"""A report as one self-contained HTML page, with the works that its methods cite."""

import base64

from .._base.progress import working
from . import plots
from .report import Figure, Misfit, Report
from .table import Table, escape

MAX_UNFOLDED_LINES = 50
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; max-width: 60rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem } h2 { font-size: 1.25rem; margin: 2.2rem 0 0 }
h4 { font-size: 1rem; margin: 1.4rem 0 .4rem } div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td { overflow-wrap: normal } th { overflow-wrap: normal; vertical-align: bottom }
td[style$=right] { white-space: nowrap } td[style$=left] { min-width: 5rem }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd } th { border-color: #555 }
summary { font-weight: bold; margin-top: 1.4rem; cursor: pointer } details h4 { display: none }
.finding { font-size: 1.2rem } .work { padding-left: 1.5rem; text-indent: -1.5rem; margin: .3rem 0 }
aside { border-left: 4px solid #c4451c; background: #fdf3ef; padding: .1rem 1rem }
aside h2 { margin-top: .7rem }
figure { margin: 1.4rem 0; break-inside: avoid } img { max-width: 100% } figcaption { color: #555 }
"""


def page(report: Report) -> str:
    """The page opens with the report's body, which holds the findings, and its first figure."""
    with working("Drawing"), plots.off_screen():
        first, *figures = map(_figure, report.figures)
    misfits_first = sorted(report.caveats, key=lambda caveat: not isinstance(caveat, Misfit))
    caveats = "".join(f"<p>{escape(caveat)}</p>" for caveat in dict.fromkeys(misfits_first))
    methods = " ".join(report.methods)
    body = [
        f"<h1>{escape(report.title)}</h1>",
        *(f'<p class="finding">{escape(str(finding))}</p>' for finding in report.body),
        first,
        f"<aside><h2>Take care</h2>{caveats}</aside>" if caveats else "",
        "<h2>In detail</h2>",
        *map(_section, report.sections),
        *figures,
        f"<h2>Methods</h2><p>{escape(methods)}</p>",
        "<h2>References</h2>",
        *(f'<p class="work">{escape(work)}</p>' for work in cited_in(methods)),
    ]
    text = "\n".join(body)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(report.title)}</title><style>{_STYLE}</style></head>\n"
        f"<body>{text}</body></html>\n"
    )


def _section(section: Report) -> str:
    """A long section is folded, so that the page stays readable."""
    lines = 2 + sum(len(block) if isinstance(block, Table) else 2 for block in section.blocks)
    if lines <= MAX_UNFOLDED_LINES:
        return section.to_html()
    return f"<details><summary>{escape(section.heading)}</summary>{section.to_html()}</details>"


def _figure(figure: Figure) -> str:
    data, caption = base64.b64encode(plots.render(figure.draw(), "svg")).decode(), figure.caption
    image = f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{data}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"


_WORKS = {
    "Alexander and Govern 1994": "Alexander, R. A. and Govern, D. M. (1994). A new and simpler "
    "approximation for ANOVA under variance heterogeneity. Journal of Educational Statistics "
    "19(2), 91-101.",
    "Aronow et al. 2015": "Aronow, P. M., Coppock, A., Crawford, F. W. and Green, D. P. (2015). "
    "Combining list experiment and direct question estimates of sensitive behavior prevalence. "
    "Journal of Survey Statistics and Methodology 3(1), 43-66.",
    "Bell and McCaffrey 2002": "Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in "
    "standard errors for linear regression with multi-stage samples. Survey Methodology 28(2), "
    "169-181.",
    "Blair and Imai 2012": "Blair, G. and Imai, K. (2012). Statistical analysis of list "
    "experiments. Political Analysis 20(1), 47-77.",
    "Glynn 2013": "Glynn, A. N. (2013). What can we learn with statistical truth serum? Design "
    "and analysis of the list experiment. Public Opinion Quarterly 77(S1), 159-172.",
    "Hall 1992": "Hall, P. (1992). On the removal of skewness by transformation. Journal of the "
    "Royal Statistical Society B 54(1), 221-228.",
    "Holm 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics 6(2), 65-70.",
    "Kish 1965": "Kish, L. (1965). Survey Sampling. New York: Wiley.",
    "Kowalczyk and Wieczorkowski": "Kowalczyk, B. and Wieczorkowski, R. Comparing proportions of "
    "sensitive items in two populations when using Poisson and negative binomial item count "
    "techniques.",
    "Miller 1984": "Miller, J. D. (1984). A new survey technique for studying deviant behavior. "
    "PhD thesis, George Washington University.",
    "Tian et al. 2017": "Tian, G.-L., Tang, M.-L., Wu, Q. and Liu, Y. (2017). Poisson and "
    "negative binomial item count techniques for surveys with sensitive question. Statistical "
    "Methods in Medical Research 26(2), 931-947.",
    "Welch 1947": "Welch, B. L. (1947). The generalization of Student's problem when several "
    "different population variances are involved. Biometrika 34, 28-35.",
}


def cited_in(text: str) -> list[str]:
    return [work for citation, work in _WORKS.items() if citation in text]
