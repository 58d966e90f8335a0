"""Find the sample size, design and neutral question for a new survey.

The command finds how many people each group needs in order to reach a given
power or margin of error. It can also allow for costs and for imperfect
fieldwork, and compare designs and neutral questions.

example:
  itemcount plan --prevalence 0.1,0.2 --neutral poisson:2
"""

import argparse
import dataclasses
from typing import Any

import itemcount as ic

from .._base.choices import PLANNED_METHODS
from . import arguments, designs, output

_FIELDWORK = "alpha fieldwork design_effect"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --prevalence P1,P2 --neutral SPEC [options]"
    design = parser.add_argument_group("design")
    design.add_argument(
        "--prevalence",
        type=arguments.numbers,
        required=True,
        metavar="P1,P2",
        help="the prevalence of the trait that you expect in each population, such as 0.1,0.2",
    )
    designs.add_design_arguments(
        design,
        "Repeat the option to give each population a different question, or to list --candidates",
    )
    design.add_argument(
        "--design",
        choices=("classic", "shared", "compromise", "double"),
        default="classic",
        help=f"{designs.DESIGN_HELP} 'compromise' is the shared design with one control group, and "
        "needs --prevalence-margin",
    )
    design.add_argument(
        "--items",
        type=int,
        metavar="K",
        help="plan for K sensitive items that share the control groups, with the best group sizes",
    )
    _add_targets(parser.add_argument_group("targets (the default is a power of 0.8)"))
    test = parser.add_argument_group("the test to plan for")
    arguments.add_method(test, PLANNED_METHODS, default="corrected")
    designs.add_alpha(test)
    arguments.add_alternative(test)
    _add_costs(parser.add_argument_group("costs"))
    designs.add_fieldwork_arguments(parser)
    designs.add_pilot_arguments(parser)
    _add_further_results(parser.add_argument_group("further results"))
    files = output.add_outputs(parser)
    files.add_argument(
        "--report",
        metavar="FILE.html",
        help="also save a web page with the plan, its assumptions, plots and a methods paragraph",
    )
    for name, subject in [
        ("--plot", "the power against the sample size"),
        ("--sensitivity-plot", "the results of --sensitivity"),
        ("--privacy-plot", "privacy against sample size (this implies --candidates)"),
    ]:
        files.add_argument(
            name, metavar="FILE", help=f"save a plot of {subject}, as a .png, .svg or .pdf file"
        )


def _add_targets(group: Any) -> None:
    group.add_argument("--power", type=float, help="the power that the test must reach")
    group.add_argument(
        "--margin",
        type=float,
        help="the largest acceptable margin of error for the difference between two prevalences",
    )
    group.add_argument(
        "--prevalence-margin",
        type=float,
        metavar="MARGIN",
        help="the largest acceptable margin of error for each prevalence",
    )
    group.add_argument(
        "--assurance",
        type=float,
        metavar="CHANCE",
        help="the probability with which the plan must meet its targets, given the sampling error "
        "of the --pilot (by default the plan meets them on average)",
    )


def _add_costs(group: Any) -> None:
    group.add_argument(
        "--cost",
        type=arguments.numbers,
        metavar="COSTS",
        help="the cost of approaching one person, as one number or one for each population. The "
        "plan then has the cheapest group sizes, instead of fixed proportions",
    )
    group.add_argument(
        "--cluster-cost",
        type=arguments.numbers,
        metavar="COSTS",
        help="the cost of each cluster, in addition to the cost of its people",
    )
    group.add_argument(
        "--cluster-candidates",
        type=arguments.numbers,
        metavar="SIZES",
        help="plan with the best of these cluster sizes, such as 10,20,40. It needs --cluster-cost",
    )
    group.add_argument(
        "--budget",
        type=float,
        help="find the plan with the greatest power for this total cost, instead of giving targets",
    )
    group.add_argument(
        "--minimise",
        choices=["prevalence_margin"],
        type=lambda text: text.replace("-", "_"),
        help="use the --budget to make the widest margin of error of a prevalence as small as "
        "possible, instead of maximising the power",
    )


def _add_further_results(group: Any) -> None:
    group.add_argument(
        "--n-total",
        type=arguments.count,
        metavar="N",
        help="show the smallest difference that a sample of N people can detect",
    )
    group.add_argument(
        "--compare-designs",
        action="store_true",
        help="compare the designs with each other and with a direct question, giving each its "
        "best group sizes",
    )
    group.add_argument(
        "--neutral-gap",
        type=float,
        metavar="GAP",
        help="the difference between the populations' neutral means at which the false rejection "
        "rates of the shared designs are computed. It implies --compare-designs",
    )
    group.add_argument(
        "--privacy",
        action="store_true",
        help="show how much each possible answer reveals about the respondent",
    )
    group.add_argument(
        "--sensitivity",
        action="store_true",
        help="show how the power and the bias change with lying, non-response and other "
        "imperfections of the fieldwork. The table also goes into the --report",
    )
    group.add_argument(
        "--candidates",
        action="store_true",
        help="treat the neutral questions as alternatives, compare their sample sizes and privacy, "
        "and plan for the first. In the double design, find the best pair of pilot questions",
    )
    group.add_argument(
        "--max-disclosure",
        type=float,
        metavar="SHARE",
        help="in the double design, choose only among pairs of questions that remove at most this "
        "share of the uncertainty about a respondent. It implies --candidates",
    )
    group.add_argument("--simulate", action="store_true", help="check the power by simulation")
    arguments.add_seed(group)


def run(options: argparse.Namespace) -> None:
    from .._output.files import write_whole
    from .._planning.compare_cluster_sizes import candidates_report
    from .._planning.plan import plan_page

    output.check_outputs(
        options,
        [options.report, options.plot, options.privacy_plot, options.sensitivity_plot],
        options.pilot,
    )
    is_allocated = options.budget is not None and options.design != "compromise"
    if options.minimise and (options.cluster_candidates or not is_allocated):
        raise ic.InputError(
            "--minimise needs --budget, and cannot be used with --cluster-candidates or "
            "--design compromise"
        )
    if options.cluster_candidates:
        options.cluster_size = options.cluster_candidates[:1]
    options.fieldwork = designs.read_fieldwork(options)
    question, choice, notes = _question(options)
    kind = "classic" if options.design == "compromise" else options.design
    design = designs.design(options, kind, options.prevalence, question)
    clusters = _cluster_sizes(design, options) if options.cluster_candidates else None
    plan = clusters.plan if clusters else _plan(design, options)
    options.fieldwork = plan.fieldwork
    parts: dict[str, Any] = {"pilot": output.Part(notes, "\n".join(notes), None), "plan": plan}
    if clusters:
        parts["cluster_sizes"] = output.Part(
            clusters.table, candidates_report(clusters).to_text(), clusters.table
        )
    sensitivity = plan.sensitivity() if options.sensitivity or options.sensitivity_plot else None
    if sensitivity is not None:
        text = str(sensitivity) if options.sensitivity else ""
        parts["sensitivity"] = output.Part(sensitivity, text, sensitivity.table)
    if options.simulate:
        parts["simulation"] = plan.simulate(rng=options.seed)
    if options.n_total is not None:
        parts["detectable_difference"] = _detectable(design, plan, options)
    if options.compare_designs or options.neutral_gap is not None:
        parts["designs"] = _designs(design, plan, options)
    if options.privacy:
        parts["privacy"] = _privacy(design, plan)
    if choice is not None:
        parts["questions"] = choice
    if options.report:
        write_whole(options.report, plan_page(plan, with_sensitivity_table=options.sensitivity))
    if options.plot:
        output.save_plot(plan.plot(rng=options.seed), options.plot)
    if sensitivity is not None and options.sensitivity_plot:
        output.save_plot(sensitivity.plot(), options.sensitivity_plot)
    if options.privacy_plot:
        output.save_plot(parts["questions"].plot(), options.privacy_plot)
    output.show(parts, options)


def _designs(design: ic.Design, plan: ic.Plan, options: argparse.Namespace) -> output.Part:
    """The comparison of designs, with the reason if its total differs from that of the `plan`."""
    from .._output.report import report_of

    choice = ic.compare_designs(
        design,
        **_costs(options),
        **arguments.picked(options, "power budget assurance prevalence_margin neutral_gap"),
        **arguments.picked(options, f"alternative {_FIELDWORK}"),
    )
    report, in_table = report_of(choice), choice.plans.get(options.design)
    if in_table is not None and in_table.n_total != plan.n_total:
        explanation = (
            f"The {options.design} design has {in_table.n_total:,} people in this table and "
            f"{plan.n_total:,} in the plan above, because {_why_totals_differ(options)}."
        )
        table, *notes = report.body
        report = dataclasses.replace(report, body=[table, explanation, *notes])
    return output.Part(choice, report.to_text(), choice.table)


def _why_totals_differ(options: argparse.Namespace) -> str:
    has_other_aims = (
        options.method != "corrected"
        or len(options.prevalence) > 2
        or options.design == "compromise"
        or options.margin
        or options.prevalence_margin
        or (options.design == "shared" and options.control_share)
    )
    if has_other_aims or _chooses_group_sizes(options):
        return (
            "the table does not use all of the plan's options: it gives each design the best group "
            "sizes for the power of the default test, with one item and at most two populations"
        )
    return (
        "the table gives each group its best size, while the plan keeps the groups in fixed "
        "proportions (equal by default)"
    )


def _chooses_group_sizes(options: argparse.Namespace) -> bool:
    has_costs = options.cost or options.cluster_cost or options.budget is not None
    return bool(has_costs) or options.items not in (None, 1)


def _detectable(design: ic.Design, plan: ic.Plan, options: argparse.Namespace) -> output.Part:
    power = 0.8 if options.power is None else options.power
    difference = ic.detectable_difference(
        design if options.design != "compromise" and options.cost is None else plan.design,
        options.n_total,
        power=power,
        **arguments.picked(options, f"method alternative {_FIELDWORK}"),
    )
    row = {"n_total": options.n_total, "power": power, "difference": difference}
    text = (
        f"With {options.n_total:,} people, the smallest difference that can be detected with a "
        f"power of {power:g} is {difference:.4f}."
    )
    return output.Part(difference, text, ic.Table.from_records([row]))


def _privacy(design: ic.Design, plan: ic.Plan) -> output.Part:
    from .._design.fieldwork import split_fieldwork
    from .._output.table import stacked

    by_population = {
        label: ic.privacy(
            design.neutral[label], design.prevalence[label], correlation=one.correlation
        )
        for label, one in split_fieldwork(
            plan.fieldwork or ic.Fieldwork(), design.populations
        ).items()
    }
    results = list(by_population.values())
    table = stacked({label: result.table for label, result in by_population.items()}, "population")
    return output.Part(results, "\n\n".join(map(str, results)), table)


def _question(options: argparse.Namespace) -> tuple[Any, Any, list[str]]:
    """The neutral question to plan for, any comparison of candidates, and notes on the pilot."""
    candidates = options.candidates or options.privacy_plot or options.max_disclosure is not None
    targets = arguments.picked(options, f"power margin {_FIELDWORK}")
    if candidates and options.design == "double":
        if not options.pilot or options.neutral:
            raise ic.InputError(
                "to find the best pair of questions, give a --pilot and two or more --answer "
                "columns, and leave out --neutral"
            )
        limit = 1.0 if options.max_disclosure is None else options.max_disclosure
        settings = targets | arguments.cell_options(options)
        pairs = ic.compare_pairs(
            options.pilot, options.answer, options.prevalence, max_disclosure=limit, **settings
        )
        return pairs.neutral, pairs, []
    if options.max_disclosure is not None:
        raise ic.InputError("--max-disclosure applies only to --design double")
    named, notes = designs.questions(options, options.design)
    if not candidates:
        return arguments.one_or_each([question for _, question in named]), None, notes
    choice = ic.compare_questions(
        dict(named), options.prevalence, shared=options.design != "classic", **targets
    )
    return named[0][1], choice, notes


def _costs(options: argparse.Namespace) -> dict[str, Any]:
    return {
        "cost": arguments.one_or_each(options.cost or [1]),
        "cluster_cost": arguments.one_or_each(options.cluster_cost or [0]),
    }


def _cluster_sizes(design: ic.Design, options: argparse.Namespace) -> ic.ClusterChoice:
    usual = options.method == "corrected" and options.design_effect == 1
    if not options.cluster_cost or options.design == "compromise" or options.items or not usual:
        raise ic.InputError(
            "--cluster-candidates needs --cluster-cost, and cannot be used with "
            "--design compromise, --items, --method or --design-effect"
        )
    return ic.compare_cluster_sizes(
        design,
        candidates=options.cluster_candidates,
        **_costs(options),
        **arguments.picked(options, "budget power margin prevalence_margin assurance"),
        **arguments.picked(options, "alpha alternative fieldwork"),
    )


def _plan(design: ic.Design, options: argparse.Namespace) -> ic.Plan:
    settings = arguments.picked(
        options, f"power prevalence_margin assurance method alternative {_FIELDWORK}"
    )
    if options.items is not None and options.items != 1:
        if options.design != "classic" or options.n_total is not None:
            raise ic.InputError(
                "--items needs the classic design, and cannot be used with --n-total"
            )
        items: Any = {f"item {k + 1}": design.prevalence for k in range(min(options.items, 1000))}
        design = ic.Design.several(items, design.neutral)
    if options.design == "compromise":
        if (
            options.prevalence_margin is None
            or options.budget is not None
            or options.margin is not None
        ):
            raise ic.InputError(
                "the compromise design needs --prevalence-margin. It may also have --power, but "
                "not --margin or --budget"
            )
        return ic.compromise(
            design,
            **_costs(options),
            **{name: value for name, value in settings.items() if value is not None},
        )
    if not _chooses_group_sizes(options):
        return ic.sample_size(design, margin=options.margin, **settings)
    return ic.allocate(
        design, **_costs(options), **arguments.picked(options, "budget minimise margin"), **settings
    )
