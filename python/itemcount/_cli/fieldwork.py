"""The options that describe the fieldwork, for `plan` and `simulate`."""

import argparse
from typing import Any

import itemcount as ic

from .options import numbers, one_or_each

_SETTINGS = {
    "cluster_size": "the people approached in one cluster",
    "icc": "the correlation of the sensitive answers within a cluster",
    "neutral_icc": "that of the neutral answers",
    "weight_cv": "the weights' standard deviation over their mean",
    "response_rate": "the share of those approached who answer",
    "liars": "the share of yeses who leave out the 1",
    "inattentive": "the share who answer at random",
    "correlation": "between a person's neutral and sensitive answer",
    "top_code": "the answer that stands for itself or more",
}


def add_arguments(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("fieldwork (one value, or one for each population)")
    for name, meaning in _SETTINGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=numbers, metavar="X", help=meaning)
    group.add_argument(
        "--randomise",
        type=lambda text: text.split(","),
        metavar="UNIT",
        help="people, the default, or clusters",
    )
    group.add_argument(
        "--design-effect",
        type=float,
        default=1,
        metavar="DEFF",
        help="Kish's, instead of clusters and weights",
    )
    return group


def read(options: argparse.Namespace) -> "ic.Fieldwork | None":
    given = {name: getattr(options, name) for name in (*_SETTINGS, "randomise")}
    settings = {name: one_or_each(values) for name, values in given.items() if values}
    return ic.Fieldwork(**settings) if settings else None
