"""The graph of includes: checks that it points one way, or finds what a change affects.

includes.py check
includes.py affected COMPILE_COMMANDS [BASE]
"""

import fnmatch
import graphlib
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

# Lowest first. A folder may include itself and the folders on earlier lines.
LAYERS = """
    runtime/include
    runtime/base
    runtime/cpu runtime/opencl runtime/schedule
    runtime/arrays
    runtime/device
    runtime/loop
    runtime/share
    runtime/c
    kernels/include
    kernels/common
    kernels/distance kernels/exact kernels/text
    kernels/scorers/cpu kernels/scorers/gpu
    kernels/kmeans kernels/neighbours kernels/sort
    apps/include
    apps/distributed
    apps/common
    apps/knn
    apps/kmeans
    apps/outliers apps/sort apps/table
    apps/arrow
    apps/cli/report
    apps/cli/common
    apps/cli/commands
    apps/cli/commands/kmeans apps/cli/commands/knn
    apps/cli/sweep
    apps/cli
    python
"""
LEVELS = {
    folder: level for level, line in enumerate(LAYERS.splitlines()) for folder in line.split()
}

# Who may not include what, although it is lower. In a pattern, * also matches a slash.
FORBIDDEN = [
    ("kernels/*", "runtime/include/coexec/runtime.hpp", "a kernel never starts a loop"),
    ("kernels/*", "runtime/[!i]*", "only the runtime's public API is for use"),
    ("apps/*", "runtime/[!i]*", "only the runtime's public API is for use"),
    ("python/*", "runtime/[!i]*", "only the runtime's public API is for use"),
    ("runtime/arrays/*", "runtime/opencl/*", "an array knows devices by number only"),
]
MPI_USER = "apps/distributed/mpi.cpp"

SOURCES = ("*.c", "*.cl", "*.cpp", "*.h", "*.hpp")
# A change to any of these can change what clang-tidy says of every file.
SETTINGS = (".clang-tidy", "CMakeLists.txt", "cmake/*", "scripts/lint", "scripts/packages")

Graph = Mapping[str, set[str]]


def git(*words: str) -> list[str]:
    return subprocess.check_output(["git", *words], text=True).splitlines()


def included_by(file: Path) -> Iterator[str]:
    """From the root for the project's own, and as written for the rest."""
    for name in re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', file.read_text(), re.MULTILINE):
        name = re.sub(r"\.cl\.hpp$", ".cl", name)  # The build makes the one from the other.
        roots = [Path(), file.parent, *Path().glob("*/include")]
        found = [(root / name).resolve() for root in roots if (root / name).is_file()]
        yield str(found[0].relative_to(Path.cwd())) if found else name


def read_graph() -> Graph:
    files = git("ls-files", "--cached", "--others", "--exclude-standard", *SOURCES)
    return {file: set(included_by(Path(file))) for file in files if Path(file).exists()}


def folder_of(file: str) -> str:
    return re.sub(r"/include/.*", "/include", str(PurePosixPath(file).parent))


def faults_in(file: str, graph: Graph) -> Iterator[str]:
    folder = folder_of(file)
    if folder not in LEVELS:
        yield f"{file}: its folder has no place in LAYERS"
        return
    if "mpi.h" in graph[file] and file != MPI_USER:
        yield f"{file} includes mpi.h: only {MPI_USER} may"
    for other in sorted(graph[file] & graph.keys()):
        if (
            folder_of(other) != folder
            and LEVELS.get(folder_of(other), sys.maxsize) >= LEVELS[folder]
        ):
            yield f"{file} includes {other}: {folder_of(other)} is not below {folder}"
        for who, what, reason in FORBIDDEN:
            if fnmatch.fnmatch(file, who) and fnmatch.fnmatch(other, what):
                yield f"{file} includes {other}: {reason}"


def cycle_in(graph: Graph) -> Iterator[str]:
    """A header and its source count as one."""

    def module(file: str) -> str:
        return re.sub(r"\.[ch]pp$", "", file)

    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for file, others in graph.items():
        sorter.add(module(file), *{module(other) for other in others} - {module(file)})
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        yield "a cycle: " + " includes ".join(reversed(error.args[1]))


def check(graph: Graph) -> list[str]:
    products = {folder.split("/")[0] for folder in LEVELS}
    files = [file for file in graph if file.split("/")[0] in products]
    return [fault for file in files for fault in faults_in(file, graph)] + list(cycle_in(graph))


def with_includers(changed: Iterable[str], graph: Graph) -> set[str]:
    reached = set(changed)
    while more := {file for file, others in graph.items() if others & reached} - reached:
        reached |= more
    return reached


def affected(graph: Graph, commands: Path, base: str = "") -> list[str]:
    """The translation units that have in them a file that differs from `base`, largest first."""
    changed = list(graph)
    if base:
        differing = git("diff", "--name-only", base) + git("ls-files", "-o", "--exclude-standard")
        if not any(fnmatch.filter(differing, pattern) for pattern in SETTINGS):
            changed = differing
    reached = with_includers(changed, graph)
    sizes = {}
    for command in json.loads(commands.read_text()):
        unit = Path(command["file"])
        parts = included_by(unit) if unit.parent.name == "Unity" else [str(unit)]
        paths = [Path(part).resolve() for part in parts]
        if any(Path(file).resolve() in paths for file in reached):
            sizes[str(unit)] = sum(path.stat().st_size for path in paths)
    return sorted(sizes, key=sizes.__getitem__, reverse=True)


def main() -> None:
    match sys.argv[1:]:
        case ["check"]:
            sys.exit("\n".join(check(read_graph())) or None)
        case ["affected", commands, *base] if len(base) <= 1:
            for unit in affected(read_graph(), Path(commands), *base):
                print(unit)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
