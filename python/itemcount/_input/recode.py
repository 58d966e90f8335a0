"""`recode=`: the user's word on what a column's values or labels mean."""

from collections.abc import Mapping

from .._checks import show
from .._errors import InputError
from .._labels import key
from . import cells
from .columns import Column


def recoded(column: Column, changes: Mapping[object, object]) -> Column:
    """All the changes are made at once, so that two values can swap."""
    rows, values = column.coded()
    by_value = [cells.spellings(value, {}) for value in values]
    by_label = [key(column.labels[v]) if v in column.labels else None for v in values]
    found, labels = list(values), dict(column.labels)
    for old, new in changes.items():
        names = cells.spellings(old, {})
        valued = {code for code, keys in enumerate(by_value) if keys & names}
        labelled = {code for code, label in enumerate(by_label) if label in names}
        if valued and labelled and valued != labelled:
            raise InputError(
                f"in column {show(column.name)}, {show(old)} is one value's code and another's "
                "label, so recode= is ambiguous; change the labels in the file"
            )
        if labels and not cells.is_blank(new):
            # As text, it cannot be taken for a code that has another label.
            new = str(new)
            labels[new] = new
            # What these codes stand for also tells whether codes without a label can be trusted.
            labels |= {values[c]: new for c in valued | labelled if values[c] in column.labels}
        for code in valued | labelled:
            found[code] = new
    return column._replace(data=rows, values=found, labels=labels)
