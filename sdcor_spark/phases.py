"""Logs each phase of a run as it starts, and keeps its time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sdcor_spark.redact import logger_for

log = logger_for(__name__)


@dataclass
class Phases:
    seconds: dict[str, float] = field(default_factory=dict)
    started: float = field(default_factory=time.perf_counter)

    @contextmanager
    def __call__(self, name: str, doing: str) -> Iterator[None]:
        log.info(doing)
        start = time.perf_counter()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0.0) + time.perf_counter() - start, 3)

    @property
    def elapsed(self) -> float:
        return round(time.perf_counter() - self.started, 3)
