"""Knowing that the service is stopping, which ASGI says only after the last request has ended."""

import math
import signal
import time
from functools import partial
from types import FrameType
from typing import Any

# Under the 30 seconds after which the server drops the requests in hand.
WAIT_SECONDS = 20


class Shutdown:
    """Listens to the signals that stop the server, and passes them on to it."""

    def __init__(self) -> None:
        self.deadline = math.inf
        """When, on the monotonic clock, a request must stop waiting for a job and answer."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, partial(self._note, signal.getsignal(number)))

    def _note(self, stop_server: Any, number: int, frame: FrameType | None) -> None:
        self.deadline = min(self.deadline, time.monotonic() + WAIT_SECONDS)
        stop_server(number, frame)
