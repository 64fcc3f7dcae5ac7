"""One kernel on one device in one type, and exact cases run through it."""

import functools
from dataclasses import dataclass

import numpy as np

import gpukern
from support.arrays import BF16, F16, NARROW, Placed, assert_same, integers, matmul_reference


class Refused(Exception):
    """A forced kernel cannot take the problem."""


def device_dtypes(device, op="matmul"):
    dtypes = {np.dtype(t) for kernel in gpukern.kernels(op, device=device) for t in kernel.dtypes}
    dtypes -= set(NARROW)
    return sorted(dtypes, key=lambda dtype: (dtype.itemsize, dtype == BF16))


@functools.cache
def forced_kernels(device, op):
    kernels = gpukern.kernels(op, device=device)
    return [Forced(device, op, kernel, np.dtype(t)) for kernel in kernels for t in kernel.dtypes]


@dataclass
class Forced:
    device: gpukern.Device
    op: str
    kernel: gpukern.Kernel
    dtype: np.dtype
    taken: int = 0  # cases so far

    def __str__(self):
        op = "" if self.op == "matmul" else f"{self.op}-"
        return f"{self.device}-{op}{self.kernel.name}-{self.dtype.name}"

    def __call__(self, *arguments, function=None, **options):
        """Calls the operation, or a `function` that stands for it, with the kernel forced."""
        function = function or getattr(gpukern, self.op)
        try:
            result = function(*arguments, device=self.device, kernel=self.kernel.name, **options)
        except ValueError as error:
            if "cannot take" in str(error):
                raise Refused(str(error)) from None
            raise
        assert result.kernel == self.kernel.name
        self.taken += 1
        return result

    @property
    def slow(self):
        return self.device.emulated and self.device.backend != "mock"

    @property
    def sampled(self):
        """On an emulator, bfloat16 gets few shapes where float16 has been through the same code."""
        return self.slow and self.dtype == BF16 and F16 in map(np.dtype, self.kernel.dtypes)

    def depth(self, wanted):
        """A k that the kernel takes."""
        return min(wanted, 256) if "shallow" in self.kernel.name else wanted

    @property
    def tile(self):
        return tuple(self.kernel._tile)

    @functools.cached_property
    def shape(self):
        """A ragged (m, n, k) that the kernel takes, over several tiles if it can."""
        m, n, k = self.tile
        for depth in (k + 3, 2 * k, 8 * k + 3, 4096):
            for sides in ((m + 1, n + 3), (m, n + 8), (min(m, 3), n + 3), (1, n + 3), (m + 1, 1)):
                a, b = (
                    np.ones((sides[0], depth), self.dtype),
                    np.ones((depth, sides[1]), self.dtype),
                )
                try:
                    self.matmul(a, b)
                except Refused:
                    continue
                self.taken -= 1  # That was no test of it.
                return (*sides, depth)
        raise AssertionError(f"{self} refused every shape that was offered")

    @property
    def small_shape(self):
        """The same, but within one tile of the output where each tile costs an emulator dearly."""
        m, n, k = self.shape
        return (min(m, self.tile[0], 5), min(n, self.tile[1], 11), k) if self.slow else (m, n, k)

    def matmul(self, a, b, **options):
        return self(a, b, precision="tf32" if self.kernel._tf32 else "highest", **options)

    def narrowed(self, shape):
        """The shape, or for a matrix-vector kernel the same with one row."""
        m, n, k = shape
        return (1 if self.kernel.name == "matvec" else m), n, k

    def exact(self, shape, batches=((), ()), *, orders="CC", on_host=False, **options):
        """Checks a small-integer product with no tolerance. False if the kernel refused it.

        `pad` and `shift` are those of `Placed`; other options go to matmul.
        """
        m, n, k = shape
        context = f"{self}, {shape=}, {batches=}, {orders=}, {on_host=}, {options}"
        layout = {name: options.pop(name, 0) for name in ("pad", "shift")}
        out_dtype = options.pop("out_dtype", self.dtype)
        a = integers((*batches[0], m, k), self.dtype, seed=1)
        b = integers((*batches[1], k, n), self.dtype, seed=2)
        expected = matmul_reference(a, b, out_dtype, **options)

        where = None if on_host else self.device
        a = Placed(a, where, order=orders[0], **layout)
        b = Placed(b, where, order=orders[1], **layout)
        out = Placed.poisoned(expected.shape, out_dtype, where, **layout)
        if np.ndim(options.get("bias")):
            options["bias"] = Placed(options["bias"], where, shift=layout["shift"]).array
        try:
            self.matmul(a.array, b.array, out=out.array, **options)
        except Refused:
            return False
        assert_same(out.read(), expected, context)
        return True
