"""Reads a card's sensors during a burn, and its health before and after."""

import math
import threading
import time
from collections import deque
from typing import Any

from gpukern._backends import Target
from gpukern._threads import Thread
from gpukern.diagnostics import _telemetry
from gpukern.diagnostics._burn_record import Health

_POLL_S = 0.1
_PATIENCE_S = 5.0  # for one reading of health


class Observer:
    """Has its own thread, since a driver may never answer for a card that has died."""

    def __init__(self, target: Target) -> None:
        self.before: Health | None = None
        self.after: Health | None = None
        self.latest: _telemetry.Reading | None = None

        self._target = target
        self._readings: deque[_telemetry.Reading] = deque()
        self._begun, self._ending, self._ended = (threading.Event() for _ in range(3))
        self._deadline = math.inf

    def begin(self) -> None:
        """Returns once it has `before`."""
        Thread(target=self._run, name="gpukern-sensor", daemon=True).start()
        self._begun.wait(_PATIENCE_S)

    def take_summary(self) -> dict[str, Any]:
        """Of the readings since the last call."""
        readings = [self._readings.popleft() for _ in range(len(self._readings))]
        return _telemetry.summarise(readings) or {}

    def end(self, wait: bool) -> bool:
        """Asks for `after`, and says whether there is no more to wait for."""
        self._deadline = min(self._deadline, time.monotonic() + _PATIENCE_S)
        self._ending.set()
        left = self._deadline - time.monotonic()
        return self._ended.wait(left if wait and self._begun.is_set() else 0) or left <= 0

    def _run(self) -> None:
        try:
            sensor = _telemetry.sensor_of(self._target)
            self.before = _telemetry.health_of(self._target)
            self._begun.set()
            while sensor and not self._ending.wait(_POLL_S):
                self.latest = sensor()
                self._readings.append(self.latest)
            if self.before:
                self._ending.wait()
                self.after = _telemetry.health_of(self._target)
        finally:
            self._ended.set()
            self._begun.set()
