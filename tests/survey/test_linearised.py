"""Algebra on estimates is the delta method."""

import itemcount as ic
import numpy as np
from hypothesis import given
from itemcount._survey.survey import data_of
from pytest import approx
from support import varied


@given(varied, varied)
def test_a_product_has_the_variance_of_the_delta_method(y, x):
    data = data_of(ic.Survey.classic(ic.Counts(y), ic.Counts(x), list_length=12))
    treatment, control = map(data.sample.mean, data.layout.groups_of(1))
    product = (1 - treatment) * (control + 2) - 3
    inference = data.sample.infer(product, null=1.0)
    slopes = np.array([x.mean() + 2, 1 - y.mean()])
    assert [inference["value"], product.value] == approx([slopes.prod() - 3] * 2, abs=1e-9)
    assert inference["variance"] == approx(slopes**2 @ [g.var(ddof=1) / len(g) for g in (y, x)])


@given(varied, varied)
def test_a_mean_that_occurs_twice_is_counted_once(y, x):
    data = data_of(ic.Survey.classic(ic.Counts(y), ic.Counts(x), list_length=12))
    treatment, control = map(data.sample.mean, data.layout.groups_of(1))
    inference = data.sample.infer(treatment + control - (control - treatment))
    assert inference["value"] == approx(2 * y.mean())
    assert inference["variance"] == approx(4 * y.var(ddof=1) / len(y))
