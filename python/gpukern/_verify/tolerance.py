"""How far a right element of a product may be from the reference.

Take an element's n terms t = a[i, :] * b[:, j], and the accumulator's unit roundoff u. The
textbook bound, n * u * sum|t|, supposes that every partial sum is as large as sum|t| and that every
rounding goes the same way. At n = 500,000 it would pass a result of all zeros. So we allow

    u * (16 * sum|t|  +  n / 6 * reach)  +  drift

- The first part covers what is lost in forming the terms and adding them in small groups, as
  when float32 is computed from six bfloat16 products.
- `reach` is the largest partial sum. A matrix unit truncates its accumulator once for each group
  of terms, so that error grows in step with n.
- `drift` is what is lost as each term is cut to the accumulator's last place. It cancels on most
  data, but not where the terms repeat or share a sign.

`quick_allowance` guesses `reach` and leaves `drift` out, which clears nearly every right element
for the price of a second product. `could_be_right` measures both from the terms, for the rest.
"""

import numpy as np

from .activations import STEEPEST_SLOPE
from .floats import Array, same, tf32_roundings
from .product import TF32_EPS, Addends, Product

_TERM_ROUNDINGS = 16
_TERMS_PER_TRUNCATION = 6  # Hardware takes 8 or more; this leaves a margin.
_SMALLEST_BFLOAT16 = 2.0**-133
_SHORT_SUM_TERMS, _SHORT_SUM_EPS = 128, 2.0**-13  # as Hopper's float8 instructions keep them
_LANE_PERIOD = 4096  # terms after which every way of dealing them out to lanes has repeated


def _roundoff(p: Product) -> float:
    # With float64 operands the reference errs as much as the kernel does.
    return p.accumulator.eps / 2 if p.accumulator.eps > 1e-10 else p.accumulator.eps


def _finite(x: Array) -> Array:
    return np.where(np.isfinite(x), x, 0.0)


def _summation(p: Product, magnitude: Array, terms: Array, reach: Array) -> Array:
    u = _roundoff(p)
    error: Array = u * _TERM_ROUNDINGS * magnitude + (u / _TERMS_PER_TRUNCATION * terms) * reach
    return error


def _after_epilogue(p: Product, error: Array, addends: Addends, expected: Array) -> Array:
    error = error + 4 * _roundoff(p) * np.abs(_finite(addends.bias))
    if p.activation not in (None, "relu"):
        # The function's own error is a few roundings of its argument, for which `error` has 16.
        error = error * (STEEPEST_SLOPE + 0.5)
    error = error * abs(p.scale)
    if p.has_residual:
        error = error + 4 * _roundoff(p) * (
            np.abs(_finite(addends.residual)) + np.abs(_finite(expected))
        )
    allowance: Array = error + p.output.spacing(expected)
    return allowance


def typical_relative_error(p: Product) -> float:
    """Of a right element of ordinary data, against the size of its neighbours."""
    steps = p.k / _TERMS_PER_TRUNCATION + _TERM_ROUNDINGS * p.k**0.5
    return float(p.output.eps / 2 + _roundoff(p) * steps + p.term_eps)


def quick_allowance(
    p: Product, sums: Array, magnitude: Array, terms: Array, addends: Addends, expected: Array
) -> Array:
    reach = np.maximum(np.abs(sums), magnitude / np.sqrt(terms))
    error = _summation(p, magnitude, terms, reach)
    if p.term_eps:
        error += 2 * p.term_eps * reach
    return _after_epilogue(p, error, addends, expected)


def worst_case(p: Product, magnitude: Array, addends: Addends, expected: Array) -> Array:
    """The textbook bound. Only flushed subnormals and overflow take a right element past it."""
    relative = 2 * _roundoff(p) * (p.k + _TERM_ROUNDINGS) + 2 * p.term_eps
    return _after_epilogue(p, relative * magnitude, addends, expected)


def within(p: Product, values: Array, expected: Array, allowance: Array) -> Array:
    """Compares with the allowance, and accepts what the output type's range does to a value."""
    close: Array = (np.abs(values - expected) <= allowance) & np.isfinite(allowance)
    if not close.all():
        close |= same(values, expected)
        slack = np.where(np.isfinite(allowance), allowance, 0.0)
        close |= np.isinf(values) & (np.sign(values) * expected + slack > p.output.max)
        close |= (values == 0) & (np.abs(expected) - slack < p.output.tiny)
    return close


def could_be_right(p: Product, a: Array, b: Array, addends: Addends, values: Array) -> Array:
    """Judges a list of elements, each from its own row of `a` and of `b`."""
    right = _explains(p, a, b, addends, values)
    flushed = p.operand.flush(a), p.operand.flush(b)
    variants = [] if same(flushed[0], a).all() and same(flushed[1], b).all() else [flushed]
    if p.tf32:
        variants += zip(tf32_roundings(a), tf32_roundings(b), strict=True)
    if p.rounded_to is not None:
        rounded = [x.astype(np.float32).astype(p.rounded_to).astype(np.float64) for x in (a, b)]
        variants += [
            (rounded[0], rounded[1]),
            (p.operand.flush(rounded[0]), p.operand.flush(rounded[1])),
        ]
    for a_seen, b_seen in variants:
        left = ~right
        right[left] = _explains(p, a_seen[left], b_seen[left], addends[left], values[left])
    if abs(p.scale) < p.accumulator.tiny:
        right |= within(p, values, addends.residual, p.output.spacing(values) * p.has_residual)
    return right


def _explains(p: Product, a: Array, b: Array, addends: Addends, values: Array) -> Array:
    terms = a * b
    sums = terms.sum(axis=1)
    finite = _finite(terms)
    # Huge float64 terms are scaled down, so that their sums stay finite.
    unit = np.where(np.abs(finite).max(axis=1, initial=0.0) > 2.0**900, 2.0**64, 1.0)
    finite /= unit[:, None]
    reach = _reach(finite)
    count = np.count_nonzero((a != 0) & (b != 0), axis=1)
    error = _summation(p, np.abs(finite).sum(axis=1), count, reach) + _drift(p, finite, reach)
    error = error * unit + (count + 2) * p.accumulator.tiny
    if p.float32:
        # Split into bfloat16 parts, an operand loses its bits below the smallest of those.
        error += _SMALLEST_BFLOAT16 * np.nan_to_num(np.abs(a) + np.abs(b), posinf=0).sum(axis=1)
    if p.tf32:
        error += 2 * TF32_EPS * reach
    if p.short_sums:
        error += _lost_in_short_sums(finite)
    expected = p.epilogue(sums, addends)
    right = within(p, values, expected, _after_epilogue(p, error, addends, expected))
    if np.isinf(p.scale):  # The sum decides between NaN and the infinities by its sign alone.
        right |= ~np.isfinite(values) & (np.abs(sums + addends.bias) <= error)
    return right | _explained_by_overflow(p, a, b, addends, values)


def _explained_by_overflow(
    p: Product, a: Array, b: Array, addends: Addends, values: Array
) -> Array:
    """In some order of summation the terms of one sign come first, and may reach infinity."""
    terms = a * b
    limit = p.accumulator.max * (1 - _roundoff(p) * (p.k + _TERM_ROUNDINGS))
    finite_bias = _finite(addends.bias)
    up = np.maximum(terms, 0).sum(axis=1) + np.maximum(finite_bias, 0) >= limit
    down = np.minimum(terms, 0).sum(axis=1) + np.minimum(finite_bias, 0) <= -limit
    # No order of summation undoes an infinite operand.
    forced = np.where(np.isfinite(a) & np.isfinite(b), 0.0, terms).sum(axis=1)
    explained: Array = up & down & np.isnan(values)
    explained |= up & same(values, p.epilogue(forced + np.inf, addends))
    explained |= down & same(values, p.epilogue(forced - np.inf, addends))
    # Where float64 overflowed in the reference's order, it need not have in the kernel's.
    rescued = (np.ldexp(a, -512) * np.ldexp(b, -512)).sum(axis=1)
    expected = p.epilogue(np.ldexp(rescued, 1024), addends)
    slack = p.k**2 * _roundoff(p) * p.accumulator.max * abs(p.scale)
    explained |= ~np.isfinite(terms.sum(axis=1)) & (np.abs(values - expected) <= slack)
    return explained


def _lost_in_short_sums(terms: Array) -> Array:
    """A float8 unit cuts each term toward zero, at a last place set by the largest sum so far."""
    padded = np.pad(terms, [(0, 0), (0, -terms.shape[1] % _SHORT_SUM_TERMS)])
    runs = padded.reshape(len(terms), padded.shape[1] // _SHORT_SUM_TERMS, _SHORT_SUM_TERMS)
    largest = np.maximum(np.abs(runs), np.abs(np.cumsum(runs, axis=2))).max(axis=2, keepdims=True)
    cuts = np.sign(runs) * np.minimum(np.abs(runs), _SHORT_SUM_EPS * largest)
    lost: Array = np.abs(cuts.sum(axis=(1, 2))) + 4 * np.sqrt((cuts * cuts).sum(axis=(1, 2)))
    return lost


def _reach(terms: Array) -> Array:
    """The largest sum of any run of terms, or of those that one lane of a kernel may be dealt."""
    elements, k = terms.shape
    running = np.cumsum(terms, axis=1)
    reach: Array = running.max(axis=1, initial=0.0) - running.min(axis=1, initial=0.0)
    period = min(_LANE_PERIOD, 1 << k.bit_length())
    padded = np.pad(terms, [(0, 0), (0, -k % period)])
    folded = padded.reshape(elements, padded.shape[1] // period, period).sum(axis=1)
    while folded.shape[1] > 1:
        lanes = folded
        while lanes.shape[1] > 1:  # Fewer lanes, which each take more adjacent terms.
            reach = np.maximum(reach, np.abs(lanes).max(axis=1))
            lanes = lanes[:, ::2] + lanes[:, 1::2]
        half = folded.shape[1] // 2
        folded = folded[:, :half] + folded[:, half:]
    return reach


def _drift(p: Product, terms: Array, reach: Array) -> Array:
    """The most that piles up if each term is rounded or truncated to a large sum's last place."""
    drift = np.zeros(len(terms))
    for fraction in (1, 1 / 2, 1 / 4):  # What finer places lose is under n / 6 * u * reach.
        place = np.maximum(p.accumulator.spacing(reach) * fraction, np.finfo(np.float64).tiny)
        units = terms / place[:, None]
        for cut in (np.rint, np.trunc):
            lost = np.cumsum(units - cut(units), axis=1)
            drift = np.maximum(drift, np.abs(lost).max(axis=1, initial=0.0) * place)
    return drift * (2 * _roundoff(p) / p.accumulator.eps)
