"""Clocks, power, temperature, throttling and health, where the device's driver gives them."""

import contextlib
import statistics
import threading
from collections.abc import Callable, Iterator
from typing import Any

from gpukern._backends import Target
from gpukern._threads import Thread
from gpukern.diagnostics._burn_record import Health
from gpukern.diagnostics._sensors.amdgpu import AmdCard
from gpukern.diagnostics._sensors.card import Card
from gpukern.diagnostics._sensors.card import Reading as Reading
from gpukern.diagnostics._sensors.dcmi import AscendCard
from gpukern.diagnostics._sensors.nvml import NvidiaCard

_POLL_S = 0.02

_READERS: dict[str, Callable[[Target], Card | None]] = {
    "cuda": lambda target: NvidiaCard.open(target.runtime.info.bus_id),
    "hip": lambda target: AmdCard.open(target.runtime.info.bus_id),
    "ascend": lambda target: AscendCard.open(target.device.index),
}


def _card_of(target: Target) -> Card | None:
    reader = _READERS.get(target.device.backend)
    return reader(target) if reader and not target.device.emulated else None


def sensor_of(target: Target) -> Callable[[], Reading] | None:
    """Some cards report the throttling since the last reading, so each user opens its own."""
    card = _card_of(target)
    return card.read if card else None


def health_of(target: Target) -> Health | None:
    card = _card_of(target)
    return card.health() if card else None


def bus_id_of(target: Target) -> str:
    """Empty for a device that has no PCI address."""
    return target.runtime.info.bus_id or getattr(_card_of(target), "bus_id", "")


def uuid_of(target: Target) -> str | None:
    """A name that stays with the card when it moves to another slot or host."""
    if uuid := target.runtime.info.uuid:
        return uuid
    card = _card_of(target)
    return card.serial() if card else None


@contextlib.contextmanager
def monitor(target: Target) -> Iterator[list[Reading]]:
    """Fills a list with readings from a thread, so that they are taken under load."""
    readings: list[Reading] = []
    sensor = sensor_of(target)
    if sensor is None:
        yield readings
        return
    done = threading.Event()

    def poll() -> None:
        readings.append(sensor())
        while not done.wait(_POLL_S):
            readings.append(sensor())

    thread = Thread(target=poll, name="gpukern-telemetry", daemon=True)
    thread.start()
    try:
        yield readings
    finally:
        done.set()
        thread.join()


def summarise(readings: list[Reading]) -> dict[str, Any] | None:
    """A measurement's `telemetry`."""
    if not readings:
        return None

    def over(reduce: Callable[[list[float]], float], name: str) -> float | None:
        known = [value for each in readings if (value := getattr(each, name)) is not None]
        return reduce(known) if known else None

    return {
        "clock_mhz": over(statistics.median, "clock_mhz"),
        "lowest_clock_mhz": over(min, "clock_mhz"),
        "highest_clock_mhz": over(max, "clock_mhz"),
        "memory_clock_mhz": over(statistics.median, "memory_clock_mhz"),
        "power_w": over(statistics.median, "power_w"),
        "temperature_c": over(max, "temperature_c"),
        "throttled": sorted({reason for each in readings for reason in each.throttled}),
    }
