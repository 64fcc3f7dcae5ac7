"""A faulty device never passes in silence: verify, the self-test and errors from the driver."""

import numpy as np
import pytest

import gpukern
from support.arrays import F16, F32, normal

A = normal((40, 40), F32)
CALLS = {
    "matmul": lambda **options: gpukern.matmul(A, A, **options),
    "matmul-float16": lambda **options: gpukern.matmul(A.astype(F16), A.astype(F16), **options),
    "add_relu_mul": lambda **options: gpukern.add_relu_mul(A, 1, 2, **options),
}


@pytest.fixture(params=[(name, index) for name in CALLS for index in (0, 1)], ids=str)
def call(request, mock):
    """A call whose kernel has already passed its self-test."""
    name, index = request.param

    def call(**options):
        return CALLS[name](backend="mock", device=index, verify=True, **options)

    call()
    return call


@pytest.mark.parametrize("fault", ["flip_bit", "nan", "wrong"])
def test_verify_finds_the_spoiled_element(mock, call, fault):
    mock.configure(f"{fault},times=1")
    with pytest.raises(gpukern.VerificationError, match=r"1 of 1,600 .*\n  \[39, 39\]"):
        call()
    assert call().check.checked == 1600


@pytest.mark.parametrize("fault", ["fail_launch", "fail_wait"])
def test_a_failed_kernel_is_an_error_and_the_next_call_works(mock, call, fault):
    mock.configure(f"{fault},times=1")
    with pytest.raises(gpukern.DeviceError, match=r"^(matmul|add_relu_mul): .*mock device"):
        call()
    assert call().check.checked == 1600


@pytest.mark.parametrize("fault", ["fail_launch", "fail_wait"])
def test_a_failure_midway_through_a_pipelined_call_leaves_nothing_in_flight(mock, fault):
    x = np.ones(1 << 23, np.float32)
    gpukern.add_relu_mul(x, 1, 2, backend="mock")
    mock.configure(f"{fault},after=1,times=1")
    with pytest.raises(gpukern.DeviceError):
        gpukern.add_relu_mul(x, 1, 2, backend="mock")
    gpukern.empty_cache()
    assert (gpukern.add_relu_mul(x, 1, 3, backend="mock").value == 6).all()


def outcomes(mock, settings, *steps):
    """Runs each step in one new process, and returns what it gave or raised, with any warnings."""
    code = f"""
        import warnings
        a = np.ones((64, 64), np.float16)
        for step in {steps!r}:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    outcome = eval(step)
                except Exception as error:
                    outcome = f"{{type(error).__name__}}: {{error}}"
            print(outcome, *(f"warning: {{warning.message}}" for warning in caught))
        assert mock.take_violations() == []
    """
    finished = mock.run(code, settings)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.splitlines()


def test_a_lost_device_says_so_on_every_later_call_and_spares_the_others(mock):
    first, again, upload, other = outcomes(
        mock,
        "0:lost,after=1,times=1",
        "gpukern.matmul(a, a, device='mock:0')",
        "gpukern.add_relu_mul(a, 1, 2, device='mock:0')",
        "gpukern.to_device(a, device='mock:0')",
        "gpukern.matmul(a, a, device='mock:1').value[-1, -1]",
    )
    for outcome in (first, again, upload):
        assert outcome.startswith("DeviceError") and "cannot recover" in outcome
    assert other == "64.0"


@pytest.mark.parametrize(
    ("operation", "arguments", "kernel", "fault"),
    [
        ("matmul", "a, a", "aligned", "wrong"),
        ("matmul", "a, a", "aligned", "nan"),
        ("add_relu_mul", "a, 1, 2", "large_tile", "flip_low_bit"),
    ],
)
def test_a_kernel_that_fails_its_self_test_is_withdrawn(mock, operation, arguments, kernel, fault):
    call = f"gpukern.{operation}({arguments}, verify=True, device="
    first, second, forced, listed, healthy = outcomes(
        mock,
        f"0:{fault},only={kernel}",
        call + "'mock:0').kernel",
        call + "'mock:0').kernel",
        call + f"'mock:0', kernel={kernel!r})",
        f"[k.name for k in gpukern.kernels({operation!r}, device='mock:0', dtype=a.dtype)]",
        call + "'mock:1').kernel",
    )
    assert first.startswith(f"{second} warning: ") and kernel in first and "self-test" in first
    assert second != kernel and "warning" not in second
    assert "Error: " in forced and "self-test" in forced
    assert kernel not in listed and second in listed
    assert healthy == kernel


def test_a_call_raises_when_no_kernel_is_left(mock):
    (outcome,) = outcomes(mock, "wrong", "gpukern.matmul(a, a, backend='mock')")
    assert outcome.startswith("DeviceError: matmul") and "self-test" in outcome


def test_the_self_test_runs_once(mock):
    step = "gpukern.matmul(a, a, backend='mock') and mock.counter('launches')"
    assert outcomes(mock, "", step, step, step) == ["3", "4", "5"]
