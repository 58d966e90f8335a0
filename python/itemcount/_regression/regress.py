"""Item count regression: from a formula and a frame to a fitted model."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._analysis.estimate import Estimate, as_level, estimate_from, inflation_note
from .._analysis.fit import INDEPENDENCE_NOTE
from .._analysis.model_checks import disagreements, family_misfit
from .._base.checks import choice, counted, flag, instance, listing, show
from .._base.choices import Family, Model, SingleCluster
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.progress import working
from .._input.options import Codes, ColumnOptions, Columns, Recode, Where
from .._model.families import FAMILIES, require_family
from .._output.report import warn_of_misfits
from .._survey.sampling import lost_replicates
from .._survey.survey import Survey
from .formula import parse
from .misfit import against_moments_of, goodness_of_fit
from .model import MODELS, FittedModel, ModelMatrices
from .neutral_mean import left_out_terms, with_flexible_neutral_mean
from .read import read_regression
from .result import Regression


@documented(Survey.from_frame)
def regress(
    formula: str,
    frame: Any,
    *,
    answer: Columns = None,
    treated: str | None = None,
    model: Model = "linear",
    family: Family | None = None,
    penalty: bool = False,
    neutral: str | None = None,
    direct: str | None = None,
    population: str | None = None,
    shared: bool = False,
    absorb: str | None = None,
    weights: str | None = None,
    strata: str | None = None,
    cluster: str | None = None,
    single_cluster: SingleCluster = "refuse",
    replicate_weights: Sequence[str] | None = None,
    replicate_scale: float | Sequence[float] | None = None,
    blocks: str | None = None,
    list_length: Any = None,
    top_code: int | None = None,
    confidence_level: float = 0.95,
    missing: Codes = None,
    real: Codes = None,
    control_answer: Columns = None,
    treatment_answer: Columns = None,
    treated_value: object = None,
    control_value: object = None,
    frequency: str | None = None,
    recode: Recode = None,
    where: Where = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Regression:
    """Fits an item count regression, which shows how the prevalence depends on covariates.

    The model has two parts. One describes the prevalence of the sensitive trait. The other
    describes the neutral mean, which is the mean answer to the neutral question.

    A formula is run as Python code, so never build one from text that you do not trust.

    Parameters
    ----------
    family
        The distribution of the neutral count for `model="ml"`: `"poisson"`, `"negbin"`,
        `"binomial"` or `"betabinomial"`.
    formula
        The column of answers and the covariates of the prevalence, such as `"q5 ~ region + age"`.
        Leave out the left-hand side if you give `answer`, or if each group has a separate column of
        answers. For the double design, name both columns, as in `"a + b ~ age"`. Each question then
        has a separate neutral mean, and the model must be linear or logistic.
    frame
        A data frame, a dict of columns, or the path of a file. It is read as in
        `Survey.from_frame`, and the options that name columns have the same meaning as there.
    model
        `"linear"`, `"logistic"` or `"ml"` (maximum likelihood). The first two assume no
        distribution for the neutral count. With `list_length`, the logistic model's neutral mean is
        the length of the list times a logistic function, which gives Imai's nonlinear least
        squares. The `"ml"` model has a logistic prevalence and needs a `family`, and it issues a
        `ModelWarning` if the answers reject that family. It also assumes that the neutral and the
        sensitive answer are independent, given the covariates. Only `"ml"` can allow for a
        `top_code`.
    penalty
        Whether to give the logistic or `"ml"` model a weakly informative prior, which keeps every
        estimate finite. This helps in samples of up to a few thousand respondents, and when the
        trait is rare.
    direct
        The column of answers to a direct yes-or-no question, which `Regression.direct_gap` compares
        with the item count. The question may have been put to the same respondents or to a separate
        group.
    neutral
        A separate formula for the neutral mean, such as `"age"`. By default the neutral mean has
        the same terms as the prevalence, and the logistic and `"ml"` models add any curvature and
        interactions that they detect in the control group. The population is always added, unless
        `shared` is true. Any other term of the prevalence that you leave out is tested in the
        control group, and a `ModelWarning` tells you if it is needed.
    population
        The covariate that identifies the populations, which `Regression.adjusted_difference`
        compares by default. It is fitted as a categorical variable, even if it is coded 1, 2, 3. In
        the negative binomial family, each population has a separate dispersion. If the formula has
        only one covariate, and it is categorical or has at most ten values, it is the default.
    shared
        Whether to assume that all populations answer the neutral question alike. The population is
        then left out of the neutral mean.
    absorb
        A column, such as the village, whose levels get fixed effects in the neutral mean. It may
        have thousands of levels, and a level need not contain both groups. Only the linear model
        takes this option.
    confidence_level
        The confidence level of the intervals in the summary, the table and the plot.

    Returns
    -------
    Regression
        The fitted model. It holds the coefficients, and has the methods `.average()`, `.predict()`
        and `.adjusted_difference()`.
    """
    if MODELS[choice("model", model, list(MODELS))].takes_family:
        require_family(choice("family", family, [*FAMILIES, None]), f"model={model!r}")
    elif family is not None:
        raise InputError(
            f"model={model!r} assumes no family; leave out family=, or choose model='ml'"
        )
    if absorb is not None and model != "linear":
        raise InputError(
            f"absorb= needs model='linear'. With model={model!r}, put the column in neutral= if it "
            "has few levels, or else use blocks="
        )
    if flag("penalty", penalty) and model == "linear":
        raise InputError(
            "penalty=True needs model='logistic' or model='ml'. The linear model's estimates are "
            "always finite, so leave the penalty out"
        )
    level = as_level(confidence_level)
    left, sensitive = parse(instance("formula", formula, str, "write it like 'q5 ~ region + age'"))
    if left and answer is not None:
        raise InputError(
            "the column of answers is named both in the formula and in answer=; name it only once"
        )
    answer = left or answer
    neutral_side = None
    if neutral is not None:
        _, neutral_side = parse(instance("neutral", neutral, str, "write it like 'age'"))
    with working("Fitting the regression"):
        data = read_regression(
            frame,
            ColumnOptions.from_arguments(locals()),
            sensitive,
            neutral_side,
            model=model,
            family=family,
            penalty=bool(penalty),
        )
        specification, matrices = data.specification, ModelMatrices.build(data.specification)
        notes = list(data.notes)
        if neutral is None and model != "linear":
            flexible, added = with_flexible_neutral_mean(specification, matrices)
            notes += added
            if flexible is not specification:
                specification, matrices = flexible, ModelMatrices.build(flexible)
        fit = FittedModel(specification, matrices)
        summary = fit.core.summary()

    absorbed = [fit.neutral.names[term] for term in summary["absorbed_terms"]]
    neutral_estimates = _estimates(
        [name for name in fit.neutral.names if name not in absorbed], summary["neutral"], level
    )
    sensitive_estimates = _estimates(fit.sensitive.names, summary["sensitive"], level)
    notes += inflation_note(estimate.inflation for estimate in sensitive_estimates.values())
    notes += lost_replicates(
        summary["lost_replicates"], "the model could not be fitted with those replicate weights"
    )
    if penalty:
        notes.append(
            "A weakly informative prior pulls the coefficients towards zero and keeps them "
            "finite. The standard errors include the uncertainty of the prior."
        )
    if only_direct := int((~data.people.has_item_count).sum()):
        notes.append(
            f"The data also have {counted(only_direct, 'respondent')} who got only the direct "
            "question."
        )
    if specification.absorbed is not None:
        absorbed_terms = f" They absorb the terms {listing(absorbed)}." if absorbed else ""
        notes.append(
            "The neutral mean has fixed effects for "
            f"{counted(int(specification.absorbed.max()) + 1, 'level')} of "
            f"{show(absorb)}.{absorbed_terms}"
        )
    misfits, test = left_out_terms(fit, matrices, data.incomplete), None
    against_moments = against_moments_of(fit, matrices)
    if family is not None and summary["frequencies"] is not None:
        test = goodness_of_fit(
            specification, summary["frequencies"], 3 if any(summary["dispersion"]) else 2
        )
        misfits += family_misfit([family], test)
        misfits += disagreements(against_moments)
        notes += [*map(str, against_moments), INDEPENDENCE_NOTE]
    warn_of_misfits(misfits)
    labels = (
        specification.populations.labels if specification.dispersion_by_population else ("all",)
    )
    return Regression(
        formula=formula,
        model=model,
        family=family,
        sensitive=sensitive_estimates,
        neutral=neutral_estimates,
        dispersion=Labelled(zip(labels, summary["dispersion"], strict=False)),
        loglik=summary["loglik"],
        goodness_of_fit=test,
        against_moments=tuple(against_moments),
        n_total=int(data.people.has_item_count.sum()),
        left_out=data.left_out,
        notes=(*notes, *misfits),
        population=data.population,
        confidence_level=level,
        penalty=bool(penalty),
        _fitted=fit,
        _people=data.people,
    )


def _estimates(
    names: Sequence[str], inferences: Sequence[_core.Inference], level: float
) -> Labelled[Estimate]:
    return Labelled(
        zip(names, (estimate_from(inference, level) for inference in inferences), strict=True)
    )
