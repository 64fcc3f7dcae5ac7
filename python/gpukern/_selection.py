"""Chooses the device that a call runs on."""

import operator
import os
from functools import cache
from typing import SupportsIndex, TypeAlias

from gpukern import _backends, _core
from gpukern._arguments import is_whole
from gpukern._backends import Device, Target
from gpukern._dtypes import COMPLEX, DTYPES, FLOATS

DeviceLike: TypeAlias = Device | SupportsIndex | str | None
_VARIABLE = "GPUKERN_BACKEND"


def _parse(
    operation: str, backend: str | None, device: DeviceLike
) -> tuple[str | None, int | None]:
    """The backend and the index that the two arguments name between them."""
    if backend is not None:
        _backends.check_name(operation, backend)
    if device is None:
        return backend, None
    if isinstance(device, Device | str):
        name, colon, digits = str(device).partition(":")
        if not colon and name.isdecimal():
            return backend, int(name)
        if colon and not digits.isdecimal():
            raise ValueError(f"{operation}: device is {device!r}; write it like 'cuda:0'")
        _backends.check_name(operation, name, "device's backend")
        if backend not in (None, name):
            raise ValueError(
                f"{operation}: device {device} is not on backend '{backend}'; leave one of them out"
            )
        return name, int(digits) if colon else None
    if not is_whole(device):
        raise TypeError(
            f"{operation}: device is {device!r}; pass an index, a Device, or text like 'cuda:0'"
        )
    return backend, operator.index(device)


@cache
def _best(dtype: int | None) -> Target:
    """The first real accelerator that has the type, else the CPU."""
    return next(
        target
        for name in _backends.NAMES
        for target in _backends.available_targets(name)
        if not target.device.emulated
        and (dtype in target.dtypes or (dtype is None and target.dtypes))
    )


def find(operation: str, backend: str | None, device: DeviceLike, dtype: int | None) -> Target:
    """The device for host arrays. It may lack the type, if the caller named it."""
    name, index = _parse(operation, backend, device)
    dtype = COMPLEX.get(dtype, dtype) if dtype is not None else None
    dtype = dtype if dtype in FLOATS else None  # Every device has the others.
    if name is None and (name := os.environ.get(_VARIABLE) or None) is not None:
        _backends.check_name(operation, name, _VARIABLE)
    if name is None:
        if index is None:
            return _best(dtype)
        name = _best(dtype).device.backend
    targets = _backends.targets(operation, name)
    if index is None:
        return next(target for target in targets if target.dtypes)
    if not 0 <= index < len(targets):
        raise ValueError(
            f"{operation}: there is no device {name}:{index}; use "
            + ", ".join(str(target.device) for target in targets)
        )
    return targets[index]


def choose(
    operation: str, backend: str | None, device: DeviceLike, dtype: int | None, home: Target | None
) -> Target:
    """The device for a call whose device arrays, if it has any, live on `home`."""
    if device is None and (backend is None or type(backend) is str):
        return _choose_once(operation, backend, dtype, home, backend or _core.getenv(_VARIABLE))
    return _choose(operation, backend, device, dtype, home)


@cache
def _choose_once(
    operation: str, backend: str | None, dtype: int | None, home: Target | None, _named: object
) -> Target:
    """`_named` is only for the cache's key, so that a change to the environment is seen."""
    return _choose(operation, backend, None, dtype, home)


def _choose(
    operation: str, backend: str | None, device: DeviceLike, dtype: int | None, home: Target | None
) -> Target:
    if home is None:
        home = find(operation, backend, device, dtype)
    elif backend is not None or device is not None:
        name, index = _parse(operation, backend, device)
        if name not in (None, home.device.backend) or index not in (None, home.device.index):
            raise ValueError(
                f"{operation}: the arrays are on {home.device}, but backend={backend!r} and "
                f"device={device if device is None else str(device)!r} ask for another device; "
                "leave those out, or move the arrays with to_device()"
            )
    # With no kernels at all, core says why.
    needed = None if dtype is None else COMPLEX.get(dtype, dtype)
    if dtype is not None and needed in FLOATS and needed not in home.dtypes and home.dtypes:
        has = ", ".join(DTYPES[code].name for code in FLOATS if code in home.dtypes)
        raise TypeError(
            f"{operation}: {home.device} has no {DTYPES[dtype]}; "
            f"use backend='cpu', or convert the arrays to one of {has}"
        )
    return home
