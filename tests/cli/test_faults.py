"""A faulty device fails `check` and `bench`, and the failure names what was wrong."""

import re

import pytest

from support import command

pytestmark = pytest.mark.usefixtures("mock")


def check(settings, device="mock:0"):
    return command.record_with_faults(settings, "check", "--device", device)


def bench(settings, *arguments):
    return command.record_with_faults(settings, "bench", "--device", "mock:0", *arguments)


@pytest.mark.parametrize("fault", ["flip_low_bit", "nan", "fail_launch", "fail_wait", "lost"])
def test_check_fails_every_kernel_of_a_faulty_device(fault):
    ran = check(fault)
    assert ran.code == 1 and ran.out.splitlines()[-1].startswith("FAIL")
    passed = {name.split()[0] for name in ran.rows("pass")} - {"copies", "comparison", "numerics"}
    rounded = {"elementwise", "softmax", "layer-norm", "rms-norm", "attention"}
    assert passed <= (rounded if fault == "flip_low_bit" else set())


def test_check_blames_only_the_wrong_kernel_and_shows_its_errors():
    ran = check("wrong,only=plain")
    failed = ran.rows("fail")
    assert ran.code == 1
    assert {name.split()[1] for name in failed if name.startswith("matmul")} == {"plain"}
    assert {name.split()[0] for name in failed} <= {"matmul", "attention", "complex", "numerics"}
    detail = failed["matmul plain float32"]
    assert re.search(
        r"1 of 176 elements are wrong \(0.568%\); the largest difference is \d", detail
    )
    assert "[10, 15] is" in detail and "[10, 15] is" in ran.out


def test_check_fails_a_kernel_that_only_the_self_test_caught():
    failed = check("wrong,only=tf32,after=3").rows("fail")
    assert list(failed) == ["matmul tf32 float32"]
    assert "withdrawn" in failed["matmul tf32 float32"]


def test_a_withdrawn_kernel_does_not_fail_its_neighbours():
    assert list(check("wrong,only=aligned,after=3,times=1").rows("fail")) == [
        "matmul aligned float16"
    ]


def test_check_shows_where_the_matrix_instruction_is_wrong():
    ran = check("wrong,only=probe,times=1")
    assert list(ran.rows("fail")) == ["matrix instruction mock.m8n4k16"]
    assert "from [4, 0] of 8x4" in ran.out and "[7, 3] is" in ran.out


def test_one_bad_device_does_not_stop_the_next():
    ran = command.record_with_faults("0:lost", "check", "--backend", "mock")
    statuses = {(row["device"], row["status"]) for row in ran.file["checks"]}
    assert (ran.code, statuses) == (1, {("mock:0", "fail"), ("mock:1", "pass")})


@pytest.mark.parametrize("fault", ["flip_bit", "nan", "fail_launch", "lost"])
def test_bench_fails_every_benchmark_that_computes(fault):
    ran = bench(fault)
    assert ran.code == 1
    assert {name.split()[0] for name in ran.rows("pass")} <= {"launch", "bandwidth"}


def test_bench_fails_when_the_planner_passes_over_a_withdrawn_kernel():
    ran = bench("wrong,only=aligned", "matmul")
    assert ran.code == 1 and "withdrawn" in ran.rows("fail")["matmul 128^3 float16"]


def test_bench_catches_one_low_bit_in_a_timed_run():
    ran = bench("flip_low_bit,after=2,times=1", "matmul")  # after the self-test and the first run
    assert ran.code == 1 and "differ from the first run's" in ran.out
