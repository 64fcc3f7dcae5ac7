"""Checks a product against float64, a block at a time, so that memory does not grow with it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import checksums, tolerance
from .floats import Array, tf32_roundings
from .product import BLOCK, SIDE, Addends, Block, Product, spans
from .tally import Check, Tally

_JUDGED_TERMS = 1 << 18  # in one round of `could_be_right`
_FEWEST_JUDGED = 8  # elements of a block
_TF32_SAMPLE = 32  # rows and columns
_TF32_LIKENESS = 0.8  # Chance gives a correlation of 1 / 8 or less, among 64 distinct errors.


def check_matmul(
    a: Array,
    b: Array,
    value: Array,
    *,
    dtype: Any,
    bias: float | Array = 0.0,
    activation: str | None = None,
    scale: float = 1.0,
    residual: Array | None = None,
    tf32: bool = False,
    rounded_to: Any = None,
    short_sums: bool = False,
) -> Check:
    """`rounded_to` is a type that operands may be rounded to. `short_sums` are float8 units'."""
    value = np.asarray(value)
    tally = Tally("matmul", value.shape)
    if value.size:
        a, b = np.asarray(a), np.asarray(b)
        p = Product(a, b, value, np.dtype(dtype), bias, activation, scale, residual, tf32)
        p.rounded_to, p.short_sums = rounded_to, short_sums
        with np.errstate(all="ignore"):
            passed_off = p.float32 and not p.term_eps and _follows_tf32(p)
            if passed_off:
                tally.cause = "; the errors are those of operands rounded to TF32"
            for block in _blocks(p):
                _compare(p, block, tally, passed_off)
    return tally.verdict()


def _blocks(p: Product) -> Iterator[Block]:
    if checksums.worth_screening(p):
        for product in range(p.count):
            yield from _tiles(p, np.array([product]), checksums.rows_to_compare(p, product))
    else:
        depth = min(p.k, SIDE)
        for products in spans(p.count, max(1, BLOCK // (p.m * p.n + (p.m + p.n) * depth))):
            yield from _tiles(p, np.arange(products.start, products.stop), np.arange(p.m))


def _tiles(p: Product, products: Array, rows: Array) -> Iterator[Block]:
    height = min(rows.size, max(SIDE, BLOCK // max(p.n, min(p.k, SIDE))))
    width = max(SIDE, BLOCK // max(height, min(p.k, SIDE)))
    for span in spans(rows.size, height):
        for columns in spans(p.n, width):
            yield Block(products, rows[span], columns)


def _operands(p: Product, block: Block) -> Iterator[tuple[Array, Array]]:
    side = max(block.rows.size, block.columns.stop - block.columns.start)
    for depths in spans(p.k, max(1, BLOCK // (block.products.size * side))):
        yield p.a(block, depths), p.b(block, depths)


def _compare(p: Product, block: Block, tally: Tally, passed_off: bool) -> None:
    values = p.value(block)
    sums, magnitude = np.zeros(values.shape), np.zeros(values.shape)
    a_terms = b_terms = np.zeros((1, 1, 1))
    for a, b in _operands(p, block):
        sums += a @ b
        magnitude += np.abs(a) @ np.abs(b)
        a_terms = a_terms + np.count_nonzero(a, axis=2, keepdims=True)
        b_terms = b_terms + np.count_nonzero(b, axis=1, keepdims=True)
    terms = np.minimum(np.maximum(a_terms, 1), np.maximum(b_terms, 1))  # Adding zero is exact.
    if passed_off:
        terms = np.ones_like(terms)  # The sums are not to blame, so they get no allowance.

    addends = p.addends(block)
    expected = p.epilogue(sums, addends)
    errors = np.abs(values - expected)
    tally.add_compared(errors)
    allowance = tolerance.quick_allowance(p, sums, magnitude, terms, addends, expected)
    close = tolerance.within(p, values, expected, allowance)
    if close.all():
        return

    at = np.nonzero(~close)
    products, rows, columns = block.products[at[0]], block.rows[at[1]], block.columns.start + at[2]
    values, expected, addends = values[at], expected[at], addends[at]
    if passed_off:
        wrong = np.arange(values.size)
    else:
        excess = errors[at] / tolerance.worst_case(p, magnitude[at], addends, expected)
        excess = np.nan_to_num(excess, nan=np.inf)
        wrong = _convict(p, (products, rows, columns), addends, values, excess)
    positions = (products * p.m + rows) * p.n + columns
    tally.add_wrong(positions[wrong], values[wrong], expected[wrong])


def _convict(
    p: Product, where: tuple[Array, Array, Array], addends: Addends, values: Array, excess: Array
) -> Array:
    """Which suspects are wrong. `excess` is each one's error over the textbook bound.

    A close look costs some fifty passes over an element's terms. So the worst come first, and once
    a round has gone all one way, the milder ones share its verdict.
    """
    order = np.argsort(-excess)
    wrong = np.zeros(values.size, bool)
    for span in spans(order.size, max(1, _JUDGED_TERMS // max(p.k, 1))):
        judged, rest = order[span], order[span.stop :]
        products, rows, columns = (index[judged] for index in where)
        a, b = p.factors(products, rows, columns)
        wrong[judged] = ~tolerance.could_be_right(p, a, b, addends[judged], values[judged])
        if span.stop < _FEWEST_JUDGED or not rest.size:
            continue
        recent = wrong[order[min(span.start, span.stop - _FEWEST_JUDGED) : span.stop]]
        if recent.mean() > 0.5:
            wrong[rest] = True
            break
        if not recent.any() and excess[rest[0]] <= 1:
            break
    return np.flatnonzero(wrong)


def _follows_tf32(p: Product) -> bool:
    """Whether a corner of the result errs just as it would from operands rounded to TF32.

    On data of one sign those errors are smaller than a truncating sum's, but their pattern shows.
    """
    rows, columns = min(p.m, _TF32_SAMPLE), min(p.n, _TF32_SAMPLE)
    if rows * columns < 64 or p.k == 0:
        return False
    block = Block(np.array([0]), np.arange(rows), slice(0, columns))
    sums, magnitude, rounded = np.zeros((3, 1, rows, columns))
    for a, b in _operands(p, block):
        sums += a @ b
        magnitude += np.abs(a) @ np.abs(b)
        rounded += tf32_roundings(a)[-1] @ tf32_roundings(b)[-1]
    addends = p.addends(block)
    expected = p.epilogue(sums, addends).ravel()

    def pattern(values: Array) -> Array:
        """The error, less the share of each element that truncation may have taken."""
        errors = values.ravel() - expected
        residue: Array = errors - expected * (errors @ expected) / (expected @ expected)
        return residue

    seen, predicted = pattern(p.value(block)), pattern(p.epilogue(rounded, addends))
    # Honest sums can round a term just as TF32 would, but then the pattern is no larger than this.
    honest = (p.k**0.5 * magnitude + 4 * np.abs(addends.bias)) * p.accumulator.eps / 2
    size = np.linalg.norm(predicted)
    if not size > np.linalg.norm(
        abs(p.scale) * honest + p.accumulator.eps * np.abs(addends.residual)
    ):
        return False
    if (predicted @ predicted) ** 2 < 32 * np.sum(predicted**4) or np.unique(predicted).size < 64:
        return False  # So few errors matter that they could match by chance.
    return bool(seen @ predicted > _TF32_LIKENESS * size * max(np.linalg.norm(seen), size))
