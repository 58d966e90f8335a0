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
from .misfit import against_moments_of, goodness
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
    """Regresses the prevalence, and the neutral mean, on covariates.

    A formula is Python code, so never build one from text that you do not trust.

    Parameters
    ----------
    family
        For `"ml"`: `"poisson"`, `"negbin"`, `"binomial"` or `"betabinomial"`.
    formula
        Such as `"q5 ~ region + age"`. With one answer column for each group, or with `answer`,
        leave out the left. `"a + b ~ age"` is the double design, in which each question has a
        neutral mean of its own; it takes the linear and the logistic model.
    frame
        A frame or a file. It is read as by `Survey.from_frame`, whose other arguments these are.
    model
        `"linear"` and `"logistic"` assume no distribution. `"ml"` has a logistic prevalence, and
        needs a `family` for the neutral count; a `ModelWarning` says when the answers reject it.
        It also assumes that, given the covariates, the neutral and the sensitive answer are
        independent. With `list_length`, the logistic model's neutral mean is that length times a
        logistic, which is Imai's least squares. Only `"ml"` can honour a `top_code`.
    penalty
        Whether the logistic and `"ml"` models get a weakly informative prior, with which every
        estimate is finite. It helps with up to a few thousand respondents, or with a rare trait.
    direct
        The column of a direct yes-or-no question, for `.direct_gap()`. It may have been put to the
        same people or to a separate group.
    neutral
        The neutral mean's own formula, such as `"age"`. By default it has the same terms, and
        in the logistic and `"ml"` models also any curvature and interactions that the control group
        shows. The population is always added. Any other term that it lacks is tested on the control
        group, and a `ModelWarning` says when it is needed.
    population
        The covariate that holds the populations: the default of `adjusted_difference`. It is
        fitted as a category, even if it is coded 1, 2, 3. In the negative binomial family each
        population has its own dispersion. A lone covariate with up to ten values is taken to be it.
    shared
        Whether all populations answer the neutral question alike, so that the population is left
        out of the neutral mean.
    absorb
        In the linear model, a column of fixed effects in the neutral mean, such as villages. It
        may have thousands of levels, and a level may lack one of the groups.
    confidence_level
        The level of the intervals in the summary, the table and the plot.

    Returns
    -------
    Regression
        With the coefficients, `.average()`, `.predict()` and `.adjusted_difference()`.
    """
    if MODELS[choice("model", model, list(MODELS))].takes_family:
        require_family(choice("family", family, [*FAMILIES, None]), f"model={model!r}")
    elif family is not None:
        raise InputError(f"model={model!r} assumes no family; leave it out, or choose model='ml'")
    if absorb is not None and model != "linear":
        raise InputError(
            f"absorb= needs model='linear'; with model={model!r}, put a column with few levels in "
            "neutral=, or use blocks="
        )
    if flag("penalty", penalty) and model == "linear":
        raise InputError(
            "penalty=True needs model='logistic' or 'ml'; the linear fit is always finite"
        )
    level = as_level(confidence_level)
    left, sensitive = parse(instance("formula", formula, str, "write it like 'q5 ~ region + age'"))
    if left and answer is not None:
        raise InputError("name the answers on the left of the formula or in answer=, not in both")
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
    of_neutral = _estimates(
        [name for name in fit.neutral.names if name not in absorbed], summary["neutral"], level
    )
    of_sensitive = _estimates(fit.sensitive.names, summary["sensitive"], level)
    notes += inflation_note(estimate.inflation for estimate in of_sensitive.values())
    notes += lost_replicates(summary["lost_replicates"], "the model has no estimate there")
    if penalty:
        notes.append(
            "A weakly informative prior pulls the coefficients towards zero, and keeps them "
            "finite. The standard errors include its uncertainty."
        )
    if only_direct := int((~data.people.is_listed).sum()):
        notes.append(
            f"Asked only the direct question: {counted(only_direct, 'further respondent')}."
        )
    if specification.absorbed is not None:
        taken = f", and with them the terms {listing(absorbed)}" if absorbed else ""
        notes.append(
            f"Absorbed: {counted(int(specification.absorbed.max()) + 1, 'level')} of "
            f"{show(absorb)}{taken}."
        )
    misfits, test = left_out_terms(fit, matrices, data.incomplete), None
    against_moments = against_moments_of(fit, matrices)
    if family is not None and summary["frequencies"] is not None:
        test = goodness(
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
        sensitive=of_sensitive,
        neutral=of_neutral,
        dispersion=Labelled(zip(labels, summary["dispersion"], strict=False)),
        loglik=summary["loglik"],
        goodness_of_fit=test,
        against_moments=tuple(against_moments),
        n_total=int(data.people.is_listed.sum()),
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
