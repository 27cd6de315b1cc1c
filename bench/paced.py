"""The automatic split beside a device of any speed, whose kernel sleeps while the rest is real."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from harness import BUILD, Settings, print_table


class Job(NamedTuple):
    cpu_ms: float
    device_ms: float
    megabytes: int
    passes: int


# The first five have the paces of k-means and of a stencil on an H100.
LOPSIDED = [
    Job(120, 3.4, 256, 21),
    Job(70, 5, 128, 26),
    Job(3.3, 0.3, 64, 100),
    Job(5.3, 0.075, 32, 100),
    Job(10, 1, 512, 5),
    Job(200, 2, 8, 4),
    Job(200, 20, 512, 4),
    Job(10, 0.1, 8, 200),
    Job(10, 0.1, 512, 200),
    Job(20, 2, 64, 8),
    Job(1, 0.1, 16, 200),
    Job(1, 1, 256, 40),
]
COMPARABLE = [
    Job(40, 30, 16, 30),
    Job(200, 200, 8, 4),
    Job(60, 20, 128, 40),
    Job(5, 5, 32, 200),
    Job(2, 1, 8, 200),
]


def measure(settings: Settings, job: Job) -> Sequence[object]:
    rounds = max(7, settings.repeats)
    words = [BUILD / "bench" / "bench_paced", settings.device, *job, rounds]
    done = subprocess.run([str(word) for word in words], capture_output=True, check=True)
    times = json.loads(done.stdout)
    trios = list(zip(times["cpu"], times["device"], times["auto"], strict=True))
    over_better = median(both / min(cpu, device) for cpu, device, both in trios)
    of_sum = median(1 / both / (1 / cpu + 1 / device) for cpu, device, both in trios)
    return [
        *(f"{figure:g}" for figure in job),
        *(f"{1e3 * median(times[side]):.0f}" for side in ("cpu", "device", "auto")),
        f"{over_better:.2f}",
        f"{of_sum:.2f}" if job in COMPARABLE else "",
    ]


def paced(settings: Settings) -> None:
    """the automatic split against each side alone, with a device 1 to 100 times as fast"""
    header = ["CPU pass, ms", "Device pass, ms", "MB", "Passes"]
    header += ["CPU alone, ms", "Device alone, ms", "Auto, ms"]
    header += ["Auto / better side", "Rate / summed rates"]
    rows: Iterator[Sequence[object]] = (measure(settings, job) for job in LOPSIDED + COMPARABLE)
    print_table(f"A paced device, through the driver of device {settings.device}", header, rows)
