"""Reads a survey from a frame or a file."""

from typing import Any

from .._base.types import Ints
from .._input.options import ColumnOptions
from .._input.rows import Rows
from .._input.sampling_columns import people_in
from .assignment import within_blocks, within_strata
from .collected import Collected
from .data import SurveyData
from .nonresponse import compare_nonresponse
from .populations import Populations, read_populations
from .respondents import Respondents, Selection


def read_survey(frame: Any, options: ColumnOptions) -> SurveyData:
    rows = Rows(frame, options)
    return survey_from(rows, *read_populations(rows))


def survey_from(rows: Rows, population: Ints, populations: Populations) -> SurveyData:
    """Builds the survey. `population` holds each row's position among the `populations`, or −1."""
    options = rows.options
    labels = list(populations.values) or ["all"]

    def select() -> tuple[Selection, Respondents]:
        if rows.direct or options.sampling_features:
            selection = Selection.one_by_one(rows, with_sampling=True)
        else:
            selection = Selection.counted(rows)
        return selection, Respondents.from_selection(selection, population[selection.used], labels)

    selection, respondents = select()
    nonresponse = compare_nonresponse(rows, population, labels)
    if strata := within_strata(respondents, selection, populations.display_name):
        selection, respondents = select()
        respondents = strata.applied(respondents, selection)
        rows.notes.append(strata.note)
    respondents, incomplete = within_blocks(respondents, selection)
    layout, kept = respondents.layout, respondents if respondents.sampling else None
    collected = Collected(layout, respondents.tabulate(), kept, incomplete)
    sizes = dict(zip(labels, people_in(rows, population, len(labels)).tolist(), strict=True))
    rows.drop(rows.arm < 0, "direct question only")
    return SurveyData(
        collected,
        rows.left_out(population, labels),
        tuple(rows.notes),
        populations._replace(
            values={
                label: populations.values[label]
                for label in layout.populations
                if populations.values
            },
            sizes={label: sizes[label] for label in layout.populations},
        ),
        tuple(nonresponse),
        answer_columns=options.answer_columns_by_question,
    )
