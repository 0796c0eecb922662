import numpy as np
import pytest
from flowutils import transforms as flowutils
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.optimize import brentq

from cytolake.prepare import Arcsinh, Hyperlog, Linear, Log, Logicle, NoTransform, Preparation

POSITIVE = np.geomspace(1e-4, 1e8, 2000)
VALUES = np.concatenate([-POSITIVE[::-1], [0.0], POSITIVE])
ALL = [Logicle(), Hyperlog(), Arcsinh(), Arcsinh(t=1e4), Log(), Linear(), NoTransform()]


@st.composite
def parameters(draw):
    m = draw(st.floats(3, 7))
    w = draw(st.floats(0.05, m / 2))
    a = draw(st.floats(-w, m - 2 * w))
    return {"t": draw(st.floats(1e3, 2e7)), "w": w, "m": m, "a": a}


def logicle_by_root_finding(x, t, w, m, a):
    """Gating-ML 2.0's definition, one value at a time."""
    width, b = w / (m + a), (m + a) * np.log(10)
    zero, bend = (a + w) / (m + a), (a + 2 * w) / (m + a)
    d = brentq(lambda d: 2 * np.log(d / b) + width * (d + b), 1e-12, b, xtol=1e-15)

    def rising(y):
        return np.exp(b * y) - np.exp(bend * (b + d) - d * y)

    def inverse(y):
        return t * (rising(y) - rising(zero)) / (rising(1) - rising(zero))

    y = brentq(lambda y: inverse(y) - abs(x), zero - 1e-3, 30, xtol=1e-14, maxiter=2000)
    return y if x >= 0 else 2 * zero - y


@given(parameters())
def test_logicle_agrees_with_its_definition(given):
    values = np.append(VALUES[::100], [1e15, 1e25, -1e30])
    expected = [logicle_by_root_finding(x, **given) for x in values]
    np.testing.assert_allclose(Logicle(**given)(values), expected, rtol=0, atol=1e-8)


@given(parameters())
def test_logicle_and_hyperlog_agree_with_flowutils(given):
    for ours, theirs in ((Logicle, flowutils.logicle), (Hyperlog, flowutils.hyperlog)):
        expected = theirs(VALUES, None, **given)
        np.testing.assert_allclose(ours(**given)(VALUES), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(("t", "m", "a"), [(262144, 4.5, 0), (1e4, 4, 1), (1000, 2, 0.3)])
def test_arcsinh_and_log_agree_with_flowutils(t, m, a):
    expected = flowutils.asinh(VALUES, None, t, m, a)
    np.testing.assert_allclose(Arcsinh(t=t, m=m, a=a)(VALUES), expected, rtol=0, atol=1e-8)
    np.testing.assert_allclose(Logicle(t=t, w=0, m=m, a=a)(VALUES), expected, rtol=0, atol=1e-8)
    expected = flowutils.log(POSITIVE, None, t, m)
    np.testing.assert_allclose(Log(t=t, m=m)(POSITIVE), expected, rtol=0, atol=1e-12)


def test_cofactor_linear_and_none():
    expected = np.arcsinh(VALUES / 150)
    np.testing.assert_allclose(Arcsinh(cofactor=150)(VALUES), expected, rtol=0, atol=1e-8)
    np.testing.assert_allclose(Linear(t=900, a=100)([-100, 0, 900]), [0, 0.1, 1], atol=1e-15)
    np.testing.assert_array_equal(NoTransform()(VALUES), VALUES)


@pytest.mark.parametrize("transform", ALL, ids=str)
def test_rises_and_keeps_nan_and_infinity(transform):
    assert (np.diff(transform(np.geomspace(1e-3, 1e300, 100_000))) > 0).all()
    np.testing.assert_array_equal(transform([np.nan, np.inf]), [np.nan, np.inf])


@pytest.mark.parametrize("transform", ALL, ids=str)
@pytest.mark.parametrize("dtype", ["int8", "uint16", ">i4", "int64", "float32", ">f8"])
def test_any_numeric_type_and_shape(transform, dtype):
    values = np.arange(1, 121).reshape(2, 20, 3)
    found = transform(values.astype(dtype)[:, ::2])
    assert found.dtype == np.float64
    np.testing.assert_array_equal(found, transform(values.astype(float))[:, ::2])


def test_scalars_and_empty_arrays():
    assert Arcsinh()(0) == 0
    assert Logicle()(np.empty((0, 3))).shape == (0, 3)


def test_log_has_no_value_at_or_below_zero():
    np.testing.assert_array_equal(Log()([0, -1]), [-np.inf, np.nan])


def test_names_and_capitals_are_accepted():
    assert Preparation(transform="Arcsinh").transform == Arcsinh()
    spelled = {"name": "logicle", "T": 1024, "W": 1, "M": 4}
    assert Preparation(transform=spelled).transform == Logicle(t=1024, w=1, m=4)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ("logical", "Did you mean 'logicle'"),
        ({"name": "logicle", "w": 3, "m": 4}, "half of m"),
        ({"name": "logicle", "w": 1, "m": 4, "a": 3}, "between -w and m - 2w"),
        ({"name": "hyperlog", "w": 0}, "greater than 0"),
        ({"name": "arcsinh", "cofactor": 5, "t": 100}, "either cofactor"),
        ({"name": "arcsinh", "cofactor": 0}, "greater than 0"),
        ({"name": "log", "cofactor": 5}, "Extra inputs"),
    ],
)
def test_wrong_parameters_are_refused(transform, message):
    with pytest.raises(ValidationError, match=message):
        Preparation(transform=transform)
