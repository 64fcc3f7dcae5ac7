"""The glue against the stand-in ACL: errors, threads, and another library in the process."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpukern
from ascend.emulator import DEVICE, LOCKED_HOST
from support.arrays import F16, assert_same, integers, matmul_reference

A, B = integers((5, 7), F16, 1), integers((7, 3), F16, 2)
OUT_OF_MEMORY, DRIVER_ERROR = 207001, 507899


def multiply():
    assert_same(gpukern.matmul(A, B, device=DEVICE).value, matmul_reference(A, B, F16))


def test_the_device_is_marked_as_emulated(emulator):
    (device,) = gpukern.devices("ascend")
    assert (device.name, device.arch, device.emulated) == ("Ascend910B1", "dav-2201", True)
    assert device.driver.startswith("ACL 1.")
    result = gpukern.matmul(A, B, device=device)
    assert result.timing.tflops is None
    assert 0 < result.timing.kernel_s <= result.timing.wall_s


@pytest.mark.parametrize(
    ("function", "action"),
    [
        ("launch", "launch a kernel"),
        ("aclrtMemcpyAsync", "upload"),
        ("aclrtRecordEvent", "record an event"),
        ("aclrtSynchronizeStream", "finish the work"),
        ("aclrtEventElapsedTime", "read the device's clock"),
    ],
)
def test_an_error_is_reported_and_the_next_call_works(emulator, function, action):
    multiply()
    emulator.fail(function, DRIVER_ERROR)
    text = rf"could not {action} \(ACL error 507899, the driver failed: .*injected\)"
    with pytest.raises(gpukern.DeviceError, match=f"(?s){text}"):
        multiply()
    multiply()


def test_running_out_of_memory_leaks_nothing(emulator):
    multiply()
    gpukern.empty_cache()
    held = [emulator.library().emulator_bytes(owner) for owner in (0, LOCKED_HOST)]
    emulator.fail("aclrtMalloc", OUT_OF_MEMORY, times=1000)
    try:
        with pytest.raises(MemoryError, match="bytes free"):
            multiply()
    finally:
        emulator.fail("aclrtMalloc", 0, times=0)
    multiply()
    gpukern.empty_cache()
    assert [emulator.library().emulator_bytes(owner) for owner in (0, LOCKED_HOST)] == held


def test_transfers_work_where_page_locking_is_refused(emulator):
    gpukern.empty_cache()
    emulator.fail("aclrtMallocHost", OUT_OF_MEMORY, times=1000)
    try:
        multiply()
    finally:
        emulator.fail("aclrtMallocHost", 0, times=0)
        gpukern.empty_cache()


def test_another_librarys_error_is_not_taken_for_ours(emulator):
    multiply()
    assert emulator.library().aclInit(None) != 0
    multiply()


def test_any_thread_may_call_and_release(emulator):
    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(multiply) for _ in range(12)]:
            future.result()
    arrays = [gpukern.to_device(A, device=DEVICE)]
    thread = threading.Thread(target=lambda: (arrays.clear(), gpukern.empty_cache()))
    thread.start()
    thread.join()


def test_the_stand_in_is_strict(emulator):
    acl, pointer, size = emulator.library(), ctypes.c_void_p(), ctypes.c_size_t
    multiply()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(acl.aclrtMalloc, ctypes.byref(pointer), size(4), 0).result() == 107002
    assert acl.aclrtMalloc(ctypes.byref(pointer), size(0), 0) != 0
    assert len(emulator.take_violations()) == 2

    stream, word = ctypes.c_void_p(), np.zeros(1, np.float32)
    assert acl.aclrtMalloc(ctypes.byref(pointer), size(4), 0) == 0
    assert acl.aclrtCreateStream(ctypes.byref(stream)) == 0

    def read():
        assert acl.aclrtMemcpy(ctypes.c_void_p(word.ctypes.data), size(4), pointer, size(4), 2) == 0
        return word[0]

    assert acl.aclrtMemsetAsync(pointer, size(4), 0, size(4), stream) == 0
    assert np.isnan(read())  # poisoned, and the fill has not run
    assert acl.aclrtSynchronizeStream(stream) == 0
    assert read() == 0
    assert acl.aclrtMemsetAsync(pointer, size(8), 0, size(8), stream) == 0
    assert acl.aclrtSynchronizeStream(stream) == 507015
    assert (acl.aclrtDestroyStream(stream), acl.aclrtFree(pointer)) == (0, 0)


def test_it_shares_a_process_with_torch_npu(emulator):
    """Which has started ACL and chosen its own device, and resets it before our arrays die."""
    emulator.in_new_process("""
        emulator.configure(devices=2)
        assert acl.aclInit(None) == 0 and acl.aclrtSetDevice(1) == 0
        theirs = emulator.current_context()
        assert len(gpukern.devices("ascend")) == 2
        assert not acl.emulator_is_open(0)
        x = np.ones(3, np.float32)
        for device in ("ascend:0", "ascend:1", "ascend:0"):
            kept = gpukern.to_device(x, device=device)
            assert gpukern.add_relu_mul(kept, 1, 2).value.numpy().tolist() == [4, 4, 4]
            assert emulator.current_context() == theirs
        emulator.fail("aclrtSetCurrentContext", 107002, times=1000)
        del kept
        gpukern.empty_cache()
    """)


def test_a_kernel_fault_loses_the_device(emulator):
    output = emulator.in_new_process("""
        x = np.ones(3, np.float32)
        gpukern.add_relu_mul(x, 1, 2, backend="ascend")
        emulator.fail("aclrtSynchronizeStream", 507035)
        for _ in range(2):
            try:
                gpukern.add_relu_mul(x, 1, 2, backend="ascend")
            except gpukern.DeviceError as error:
                print(error)
    """)
    assert output.count("a vector core faulted") == 2
    assert "restart the process" in output


@pytest.mark.parametrize(
    ("setup", "reason"),
    [
        ("configure(chip='Ascend910_9391')", "None"),
        ("configure(chip='Ascend910B4-1')", "None"),
        ("configure(older_cann=1)", "None"),
        ("fail('aclrtGetSocName', 107002)", "None"),  # until the device is open
        ("configure(chip='Ascend310P3')", "Ascend310P3) cannot be used: the kernels are for Atlas"),
        ("configure(chip='Ascend910B')", "Ascend910B) cannot be used"),
        ("configure(devices=0)", "finds no device; check that `npu-smi info`"),
        ("fail('aclInit', 507899)", "ACL does not start (ACL error 507899"),
        ("fail('aclrtGetDeviceInfo', 207000, 9)", "could not count the cube cores"),
    ],
)
def test_what_is_available_and_why_not(emulator, setup, reason):
    output = emulator.in_new_process(f"""
        emulator.{setup}
        print(*(backend.reason for backend in gpukern.backends() if backend.name == "ascend"))
    """)
    assert reason in output
