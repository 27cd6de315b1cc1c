"""Runtime::share beside plain launches, with one core for each side."""

import statistics
from collections.abc import Iterator, Sequence

from harness import BUILD, ROOT, Settings, contender, print_table

INTEL = ROOT / "build-intel"
ENVIRONMENT = {
    "OCL_ICD_VENDORS": str(INTEL / "both"),
    "LD_LIBRARY_PATH": str(INTEL / "tbb"),
    "POCL_MAX_PTHREAD_COUNT": "1",
    "DPCPP_CPU_NUM_CUS": "1",
}
DRIVERS = ("Intel's", "PoCL")
# With enough rounds that the later half comes after the builds and the first trials.
ROUNDS = {
    "forces": 16,
    "triangle": 24,
    "reduction": 24,
    "tiled_stencil": 16,
    "stencil_3d": 12,
    "axpy": 60,
    "frontier": 40,
    "wavefront": 200,
    "tiny": 600,
}


def command_of(name: str) -> list[object]:
    example = BUILD / "examples" / "share" / name
    return [example] if example.exists() else [BUILD / "bench" / "bench_share", name]


def rows(settings: Settings) -> Iterator[Sequence[object]]:
    for name, rounds in ROUNDS.items():
        runs = [
            contender(*command_of(name), f"device={i}", f"rounds={rounds}", environment=ENVIRONMENT)
            for i in range(len(DRIVERS))
        ]
        repeats = [[run().report for run in runs] for _ in range(max(3, settings.repeats))]
        for i, driver in enumerate(DRIVERS):
            plain = statistics.median(each[i]["plain"] for each in repeats)
            times = [each[i]["seconds"] / each[i]["plain"] for each in repeats]
            # A side's own rate is that of its plain launches as the caller's device.
            rates = [
                1 / each[i]["seconds"] / sum(1 / side["plain"] for side in each) for each in repeats
            ]
            yield [
                name,
                driver,
                1e3 * plain,
                statistics.median(times),
                max(times),
                statistics.median(rates) if statistics.median(times) < 0.95 else "",
            ]


def kernels(settings: Settings) -> None:
    """unmodified kernels, shared between Intel's driver for the CPU and PoCL"""
    header = ["Program", "Caller's device", "Plain, ms", "Time / plain", "Worst", "Rate / the sum"]
    print_table("Shared kernels", header, rows(settings))
