"""The table reader beside pandas."""

import numpy as np
from harness import Settings, coexec, peer, print_table
from workloads import SMALL, generate


def reading(settings: Settings) -> None:
    """reading a million rows of text against pandas.read_csv"""
    path = settings.folder / "data.csv"
    values = generate(SMALL["hsa"])
    rows = []
    for columns, digits in [(34, 7), (34, 17), (2, 7)]:
        np.savetxt(path, values[:, :columns], fmt=f"%.{digits}g", delimiter=",")
        field = [coexec("kmeans", path, "-k", 1, "--iterations", 0), peer("pandas", path)]
        rounds = [[run() for run in field] for _ in range(max(3, settings.repeats))]
        ours = min(us.report["seconds"]["load"] for us, _ in rounds)
        theirs = min(them.seconds for _, them in rounds)
        name = f"1M x {columns}, {digits} digits, {path.stat().st_size >> 20} MiB"
        rows.append([name, ours, theirs, theirs / ours])
    print_table("Seconds to read a CSV file", ["File", "coexec", "pandas", "Speed-up"], rows)
