"""The fieldwork and the item of a study."""

from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Label
from .._design.design import InField
from .._design.fieldwork import Fieldwork


def of_item(field: InField, item: Label) -> InField:
    if item is None and field.layout.items:
        raise InputError(
            f"the design has several items; choose one, as in item={show(field.layout.items[0])}"
        )
    if item is None:
        return field
    return field.each_item[field.layout.items.index(field.layout.part("item", item))]


def people(n_total: int, fieldwork: Fieldwork | None) -> str:
    return f"{n_total:,} {'people approached' if fieldwork else 'respondents'}"


def circumstances(fieldwork: Fieldwork | None, design_effect: float, item: Label) -> list[str]:
    found = [] if item is None else [f"For the item {show(item)}."]
    if fieldwork is not None:
        found.append(f"{fieldwork._summary()[0]}.")
    if design_effect != 1:
        found.append(f"The groups are divided by a design effect of {design_effect:g}.")
    return found
