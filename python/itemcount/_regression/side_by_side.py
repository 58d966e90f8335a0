"""Several regressions side by side, as a paper prints them."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._base.checks import instance
from .._base.labels import by_population
from .._base.types import Label
from .._model.families import FAMILIES
from .._output.table import Table, Text, cell, printable, stacked
from .model import MODELS
from .result import Regression

DIGITS = 3
_PARTS = {"sensitive": "Sensitive item", "neutral": "Neutral question"}


class RegressionTable(Table):
    """A table that stores a row for each coefficient, but prints a column for each model."""

    def _as_text(self) -> Text:
        return self._for_print(None)

    def _shortened(self) -> Text:
        return self._as_text()

    def _for_print(self, digits: int | None) -> Text:
        digits = DIGITS if digits is None else digits
        entries = {(row["part"], row["term"], row["model"]): row for row in self}
        models = {row["model"]: row for row in self}
        rows = [["", *(printable(str(name)) for name in models)]]
        for part, heading in _PARTS.items():
            terms = dict.fromkeys(term for its_part, term, _ in entries if its_part == part)
            rows += [[heading, *[""] * len(models)]] * bool(terms)
            for term in terms:
                by_model = [entries.get((part, term, name)) for name in models]
                rows.append(
                    [
                        f"  {printable(term)}",
                        *(cell(row and row["estimate"], "", digits) for row in by_model),
                    ]
                )
                rows.append(
                    [
                        "",
                        *(
                            f"({cell(row['standard_error'], '', digits)})" if row else ""
                            for row in by_model
                        ),
                    ]
                )
        for column, heading, places in (
            ("estimator", "Model", None),
            ("family", "Family", None),
            ("respondents", "Respondents", None),
            ("loglik", "Log-likelihood", 1),
            ("fit_pvalue", "Goodness of fit, p-value", digits),
        ):
            values = [cell(row[column], column, places) for row in models.values()]
            rows += [[heading, *values]] * any(values)
        return Text(rows, [True, *[False] * len(models)])


def regression_table(models: Mapping[Any, Regression] | Sequence[Regression]) -> Table:
    """Sets fitted models side by side for publication, with standard errors in parentheses.

    Parameters
    ----------
    models
        The results of `regress`. In a mapping, the keys become the column headings. In a sequence,
        the models are numbered from 1.

    Returns
    -------
    Table
        A table that has a column for each model when it is printed or exported to LaTeX or
        Markdown. As a data frame, it has a row for each coefficient of each model.
    """
    named: Mapping[Label, Any] = (
        {1: models} if isinstance(models, Regression) else by_population("models", models)
    )
    tables = {}
    for name, given in named.items():
        model = instance("each of the models", given, Regression, "fit it with regress")
        model_columns = {
            "estimator": MODELS[model.model].title + (", penalised" if model.penalty else ""),
            "family": model.family and FAMILIES[model.family].title,
            "respondents": model.n_total,
            "loglik": model.loglik,
            "fit_pvalue": model.goodness_of_fit and model.goodness_of_fit.pvalue,
        }
        tables[name] = Table.from_records([row | model_columns for row in model.table])
    return RegressionTable.from_columns(stacked(tables, "model").to_dict())
