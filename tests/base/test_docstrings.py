"""`help()` is enough: every public function and result is documented, as SciPy's are."""

import dataclasses
import inspect
import re

import itemcount as ic
import pytest
from itemcount._base.docstrings import entries, parameters
from itemcount._output.report import Result

PUBLIC = [getattr(ic, name) for name in ic.__all__ if not name.startswith("_")]


def descendants(kind):
    for child in kind.__subclasses__():
        yield child
        yield from descendants(child)


RESULTS = [*dict.fromkeys(descendants(Result)), ic.Table]
MEMBERS = {
    f"{kind.__name__}.{name}": getattr(kind, name)
    for kind in (*RESULTS, Result)
    for name in vars(kind)
    if not name.startswith("_")
}
FUNCTIONS = {each.__name__: each for each in PUBLIC if inspect.isfunction(each)} | {
    name: each for name, each in MEMBERS.items() if inspect.isroutine(each)
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_parameters_and_what_it_returns(name):
    signature = inspect.signature(FUNCTIONS[name])
    assert set(parameters(FUNCTIONS[name])) == set(signature.parameters) - {"self"}
    returns = re.search(
        r"^Returns\n-+\n\S.*\n    \S", inspect.getdoc(FUNCTIONS[name]), re.MULTILINE
    )
    assert returns or signature.return_annotation is None


@pytest.mark.parametrize("kind", RESULTS, ids=lambda kind: kind.__name__)
def test_a_result_documents_its_attributes(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    described = entries("\n".join(filter(None, map(inspect.getdoc, kind.__mro__))))
    assert [f.name for f in fields if f.name[0] != "_" and f.name not in described] == []
    if kind in PUBLIC and "__init__" in vars(kind) and not fields:
        assert set(parameters(kind)) == set(inspect.signature(kind).parameters)


def test_every_property_is_documented():
    undocumented = [
        name
        for name, each in MEMBERS.items()
        if isinstance(each, property) and not inspect.getdoc(each)
    ]
    assert undocumented == []
