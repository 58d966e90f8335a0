"""Find the sample size, allocation, design and neutral question for a survey."""

import argparse
from typing import Any

import itemcount as ic

from .._base.choices import ALTERNATIVES, PLANNED_METHODS
from . import arguments, designs, output

_FIELDWORK = "alpha fieldwork design_effect"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prevalence",
        type=arguments.numbers,
        required=True,
        metavar="P1,P2",
        help="each population's, such as 0.1,0.2",
    )
    parser.add_argument(
        "--design", choices=("classic", "shared", "compromise", "double"), default="classic"
    )
    parser.add_argument(
        "--items",
        type=int,
        metavar="K",
        help="plan the best groups for so many sensitive items that share the control groups",
    )
    designs.add_arguments(parser)
    parser.add_argument("--method", choices=PLANNED_METHODS, default="corrected")
    parser.add_argument("--alternative", choices=ALTERNATIVES, default="two-sided")
    targets = parser.add_argument_group("targets (default: a power of 0.8)")
    targets.add_argument("--power", type=float)
    targets.add_argument("--margin", type=float, help="of error, for the difference")
    targets.add_argument(
        "--prevalence-margin", type=float, metavar="MARGIN", help="of error, for each prevalence"
    )
    targets.add_argument(
        "--budget", type=float, help="instead of targets: the most power that this buys"
    )
    targets.add_argument(
        "--minimise",
        choices=["prevalence_margin"],
        type=lambda text: text.replace("-", "_"),
        help="spend the budget on the widest margin of a prevalence, instead of on power",
    )
    targets.add_argument(
        "--n-total",
        type=arguments.count,
        metavar="N",
        help="also show the smallest difference that this many detect",
    )
    targets.add_argument(
        "--assurance",
        type=float,
        metavar="CHANCE",
        help="of meeting the targets, given that a --pilot is a sample",
    )
    group = designs.add_fieldwork_arguments(parser)
    group.add_argument(
        "--cost",
        type=arguments.numbers,
        metavar="COSTS",
        help="for a person approached; finds the best group sizes",
    )
    group.add_argument(
        "--cluster-cost", type=arguments.numbers, metavar="COSTS", help="for a cluster"
    )
    group.add_argument(
        "--cluster-candidates",
        type=arguments.numbers,
        metavar="SIZES",
        help="plan with the best of these cluster sizes, such as 10,20,40",
    )
    extras = parser.add_argument_group("more output")
    extras.add_argument(
        "--compare-designs",
        action="store_true",
        help="set the designs and a direct question side by side",
    )
    extras.add_argument(
        "--neutral-gap",
        type=float,
        metavar="GAP",
        help="between neutral means, for that table's false rejections",
    )
    extras.add_argument("--privacy", action="store_true", help="show what each answer reveals")
    extras.add_argument(
        "--sensitivity",
        action="store_true",
        help="show how power and bias decay as each imperfection grows",
    )
    extras.add_argument("--sensitivity-plot", metavar="FILE", help="the same, as a picture")
    extras.add_argument(
        "--candidates",
        action="store_true",
        help=(
            "weigh the neutral questions against each other, and plan for the first; otherwise "
            "several are one for each population. In the double design, find the pilot's best pair"
        ),
    )
    extras.add_argument(
        "--max-disclosure",
        type=float,
        metavar="SHARE",
        help="the limit for the best pair; implies --candidates",
    )
    extras.add_argument("--simulate", action="store_true", help="confirm the power by simulation")
    extras.add_argument(
        "--plot", metavar="FILE", help="power against sample size, as .png, .svg or .pdf"
    )
    extras.add_argument(
        "--privacy-plot", metavar="FILE", help="privacy against sample size; implies --candidates"
    )
    extras.add_argument(
        "--report", metavar="FILE.html", help="a page with the plan, plots and methods"
    )
    output.add_outputs(parser)


def run(options: argparse.Namespace) -> None:
    output.check_outputs(
        options,
        [options.report, options.plot, options.privacy_plot, options.sensitivity_plot],
        options.pilot,
    )
    is_allocated = options.budget is not None and options.design != "compromise"
    if options.minimise and (options.cluster_candidates or not is_allocated):
        raise ic.InputError("--minimise needs --budget, and takes no --cluster-candidates")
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
        parts["cluster_sizes"] = output.Part(clusters.table, str(clusters.table), clusters.table)
    if options.sensitivity or options.sensitivity_plot:
        parts["sensitivity"] = plan.sensitivity()
    if options.simulate:
        parts["simulation"] = plan.simulate(rng=options.seed)
    if options.n_total is not None:
        parts["detectable_difference"] = _detectable(design, plan, options)
    if options.compare_designs or options.neutral_gap is not None:
        parts["designs"] = ic.compare_designs(
            design,
            **_costs(options),
            **arguments.picked(options, "power budget assurance prevalence_margin neutral_gap"),
            **arguments.picked(options, f"alternative {_FIELDWORK}"),
        )
    if options.privacy:
        parts["privacy"] = _privacy(design, plan)
    if choice is not None:
        parts["questions"] = choice
    if options.report:
        plan.save_report(options.report)
    if options.plot:
        output.save_plot(plan.plot(rng=options.seed), options.plot)
    if options.sensitivity_plot:
        output.save_plot(parts["sensitivity"].plot(), options.sensitivity_plot)
    if options.privacy_plot:
        output.save_plot(parts["questions"].plot(), options.privacy_plot)
    output.show(parts, options)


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
        f"{options.n_total:,} people detect a difference of {difference:.4f} with power {power:g}."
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
    return output.Part(results, "\n".join(map(str, results)), table)


def _question(options: argparse.Namespace) -> tuple[Any, Any, list[str]]:
    """What to plan for; how it compares with other candidates, if asked; and notes on the pilot."""
    candidates = options.candidates or options.privacy_plot or options.max_disclosure is not None
    targets = arguments.picked(options, f"power margin {_FIELDWORK}")
    if candidates and options.design == "double":
        if not options.pilot or options.neutral:
            raise ic.InputError("the best pair is found among the --answer columns of a --pilot")
        limit = 1.0 if options.max_disclosure is None else options.max_disclosure
        settings = targets | arguments.cell_options(options)
        pairs = ic.compare_pairs(
            options.pilot, options.answer, options.prevalence, max_disclosure=limit, **settings
        )
        return pairs.neutral, pairs, []
    if options.max_disclosure is not None:
        raise ic.InputError("--max-disclosure is for --design double")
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
            "--cluster-candidates needs --cluster-cost, and takes no --design compromise, --items, "
            "--method or --design-effect"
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
            raise ic.InputError("--items is for the classic design, without --n-total")
        items: Any = {f"item {k + 1}": design.prevalence for k in range(min(options.items, 1000))}
        design = ic.Design.several(items, design.neutral)
    if options.design == "compromise":
        if (
            options.prevalence_margin is None
            or options.budget is not None
            or options.margin is not None
        ):
            raise ic.InputError(
                "the compromise design takes --prevalence-margin and --power as its targets"
            )
        return ic.compromise(
            design,
            **_costs(options),
            **{name: value for name, value in settings.items() if value is not None},
        )
    if not (options.cost or options.cluster_cost or design.items) and options.budget is None:
        return ic.sample_size(design, margin=options.margin, **settings)
    return ic.allocate(
        design, **_costs(options), **arguments.picked(options, "budget minimise margin"), **settings
    )
