"""The command still gives what the release gave. README.md says how that was recorded."""

import csv
import functools
import hashlib
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "apps" / "cli"))
from harness import DEVICE, CommandTest, npy  # noqa: E402

RECORDING = "COEXEC_RECORD" in os.environ
EXPECTED = {} if RECORDING else json.loads((HERE / "expected.json").read_text())


def draws(seed):
    """Knuth's 64-bit linear congruential generator. Its low bits are poor, and are left out."""
    while True:
        seed = (6364136223846793005 * seed + 1442695040888963407) % 2**64
        yield seed >> 32


def blobs(rows, dims, seed):
    """They overlap, so that fits take many passes. Thousandths round, and repeated rows tie."""
    centres = [[draw % 4000 for draw in itertools.islice(draws(n), dims)] for n in range(12)]
    draw = draws(100 + seed)
    table = []
    for row in range(rows):
        values = enumerate(centres[next(draw) % 12])
        fresh = [(1 + j % 3) * (x + next(draw) % 3000 - 3000) / 1000 for j, x in values]
        table.append(table[next(draw) % row] if row % 10 == 9 else fresh)
    return table


def matrix(table):
    return npy([x for row in table for x in row], (len(table), len(table[0])), "<f8")


def sheet(rows, seed):
    """With an id, a quoted label, and gaps."""
    lines = ["id,a,b,c,kind,grade\n"]
    for row, (a, b, c) in enumerate(blobs(rows, 3, seed)):
        kind = ["low", '"mid, or so"', "high"][(a > 0) + (b > c)]
        lines.append(f"{row},{a},{'NA' if row % 41 == 7 else b},{c},{kind},{int(a + c) % 11}\n")
    return "".join(lines)


def keys(kind):
    """Over the whole range of the type, with repeats, and with the floats that tie specially."""
    draw = draws(7)
    bits = 8 * int(kind[1])
    values = [(next(draw) << 32 | next(draw)) >> (64 - bits) for _ in range(4000)]
    values = [value - (kind[0] != "u") * 2 ** (bits - 1) for value in values]
    if kind[0] == "f":
        values = [value / 3 / 2 ** (next(draw) % 64) for value in values]
        values[::100] = map(float, 5 * ["0", "-0", "nan", "inf", "-nan", "-inf", "1e-42", "-0"])
    return npy(values + values[:1000], (5000,), "<" + kind)


KINDS = "i2 i4 i8 u4 u8 f4 f8"


@functools.cache
def inputs():
    narrow = blobs(3000, 5, 1)
    return {
        "narrow.npy": matrix(narrow),
        "narrow-new.npy": matrix(blobs(200, 5, 2)),
        "wide.npy": matrix(blobs(1100, 70, 3)),
        "wide-new.npy": matrix(blobs(100, 70, 4)),
        "wide-few.npy": matrix(blobs(2, 70, 5)),
        "copies.npy": matrix(20 * narrow[:4]),
        # Nothing is nearest to the last three, so their clusters are empty.
        "start.npy": matrix([*narrow[:4], narrow[0], 5 * [99], 5 * [-99]]),
        "weights.npy": matrix([[draw % 8 / 7] for draw in itertools.islice(draws(6), 3000)]),
        "sheet.csv": sheet(500, 8),
        "sheet-new.csv": sheet(90, 9),
        "plain.csv": "".join(f"{a},{b},{c}\n" for a, b, c in blobs(60, 3, 10)),
    } | {f"{kind}.npy": keys(kind) for kind in KINDS.split()}


def expand(*patterns):
    """As a shell expands braces."""
    for pattern in patterns:
        parts = [part.split(",") for part in re.split("[{}]", pattern)]
        yield from (" ".join("".join(words).split()) for words in itertools.product(*parts))


# For the cases that name no outputs of their own.
OUTPUTS = {
    "kmeans": "--labels out/labels.npy --centroids out/centroids.npy --model out/model.json",
    "predict": "--labels out/labels.npy",
    "knn": "--indices out/indices.npy --distances out/distances.npy",
    "outliers": "--output out/scores.npy",
    "sort": "--output out/values.npy --indices out/indices.npy",
}
PRECISIONS = "--precision {f32,f64}"
SPACES = PRECISIONS + " --metric {euclidean,cosine}"
SHEETS = "sheet.csv sheet-new.csv -k 4 --drop-missing --columns 2-4"
CASES = [
    *expand(
        "kmeans narrow.npy -k 7 --init {auto,kmeans++,kmeans-parallel,random,first} " + SPACES,
        # Enough centroids for several groups of bounds, and for a filter in a single pass.
        "kmeans {narrow,wide}.npy -k 70 --init {kmeans++,kmeans-parallel} " + PRECISIONS,
        "kmeans wide.npy -k 70 --metric cosine " + PRECISIONS,
        "kmeans narrow.npy -k 7 --weights weights.npy --init {kmeans++,kmeans-parallel,random} "
        + PRECISIONS,
        "kmeans narrow.npy -k 7 --standardize " + SPACES,
        "kmeans narrow.npy -k 7 {--sample 500,--n-init 4 --seed 5,--init start.npy} " + PRECISIONS,
        "kmeans narrow.npy -k 7 {--tol 0,--tol 0.1,--max-iter 0,--max-iter 2,--iterations 40}",
        "kmeans narrow.npy -k 7 {--sample 500,--init start.npy} --weights weights.npy",
        "kmeans narrow.npy narrow-new.npy -k 7",
        "kmeans narrow-new.npy -k 2..6 " + SPACES,
        "kmeans copies.npy -k 6 --init {kmeans++,kmeans-parallel,random,first}",
        "kmeans sheet.csv -k 4 --drop-missing --standardize --labels out/labels.txt"
        " --centroids out/centroids.csv --annotate out/rows.csv --model out/model.json "
        + PRECISIONS,
        "kmeans narrow.npy -k 7 --precision f32 --labels out/labels.{ivecs,ibin}",
        "knn {narrow.npy narrow-new.npy,wide.npy wide-new.npy} -k 10 " + SPACES,
        "knn {narrow.npy,wide.npy wide-few.npy} -k 40 " + PRECISIONS,
        "knn narrow.npy narrow-new.npy -k 10 --standardize " + PRECISIONS,
        "knn " + SHEETS + " --label-column kind --predictions out/kinds.csv " + SPACES,
        "knn " + SHEETS + " --label-column grade --predictions out/grades.npy",
        "knn " + SHEETS + " --indices out/indices.csv --distances out/distances.tsv",
        "outliers {narrow,wide}.npy -k 5 --score {kth,mean} " + SPACES,
        "outliers sheet.csv -k 3 --top 25 --drop-missing --standardize --output out/scores.csv",
        "sort {" + KINDS.replace(" ", ",") + "}.npy {,--descending} {,--output out/values.npy}",
        "sort sheet.csv --drop-missing --columns {b,grade} --output out/values.csv"
        " --indices out/indices.txt",
        "generate --rows 300 --dims 7 {,--blobs 0,--blobs 3 --seed 9} --output out/rows.npy "
        + PRECISIONS,
        "generate --rows 300 --dims 7 --output out/rows.{csv,tsv,txt,fvecs,fbin,bin}",
    )
]
# Few, since each costs an OpenCL build.
ON_DEVICE = [
    "kmeans narrow.npy -k 7 --init first --precision f32 --metric euclidean",
    "knn narrow.npy narrow-new.npy -k 10 --precision f32 --metric euclidean",
    "sort f4.npy --descending",
]
# The parts of a report that are results. `pairs` is not one: it counts work.
RESULTS = """rows dims precision columns[] dropped_rows k iterations converged inertia sizes[]
    candidates[].k candidates[].iterations candidates[].inertia candidates[].silhouette queries
    correct accuracy confusion[].label confusion[].predicted confusion[].count outliers[].row
    outliers[].score outliers[].line outliers[].values[]"""

# The keys of these commands' reports are held.
REPORTS = [
    "kmeans sheet.csv -k 2..3 --drop-missing",
    "predict model.json narrow-new.npy",
    "knn " + SHEETS + " --label-column kind",
    "outliers sheet.csv -k 3 --drop-missing",
    "sort i4.npy",
    "generate --rows 9 --dims 2 --output out/rows.npy",
    "devices",
]
# Its shape is that of a case above, whose OpenCL build it shares.
SWEEP = {
    "title": "Every key",
    "command": "kmeans",
    "input": {"generate": {"rows": 9, "dims": 1, "blobs": 2, "seed": 3}},
    "options": {"k": 7, "init": "first", "max_iter": 2},
    "sweep": {"rows": [3000], "dims": [5], "split": [0, 100]},
    "repeats": 1,
    "warmups": 0,
}
FIT = "kmeans narrow.npy -k 30 --standardize --n-init 2 --tol 0 --precision f32"

# What each command needs beside its flags.
ARGUMENTS = {
    "kmeans": "plain.csv",
    "predict": "plain.json plain.csv",
    "knn": "plain.csv",
    "outliers": "plain.csv",
    "sort": "plain.csv",
    "sweep": "sweep.json",
    "generate": "",
    "devices": "",
}
# For the flags whose values do not follow from the help's name for them.
VALUES = {
    "--init": "auto|kmeans++|k-means++|kmeans-parallel|random|first",
    "--piece-sort": "quick|merge|heap|bitonic",
    "--kernel": "auto|plain|tensor|clblast",
    "--split": "auto|queue|0",
    "--device": "none",
    "--device-memory": "512M",
    "--host-memory": "1G",
    "--delimiter": ",",
    "--decimal": ".",
    "--columns": "1",
    "--label-column": "3",
    "--weights": "ones.txt",
    "--checkpoint": "out/checkpoint.json",
    "--out": "out",
}


def value_for(flag, placeholder, turn):
    if flag in VALUES or "|" in placeholder:
        choices = VALUES.get(flag, placeholder).split("|")
        return choices[turn % len(choices)]
    if placeholder.startswith("OUT"):
        return f"out/{flag[2:]}{placeholder[3:] or '.csv'}"
    return "2" if placeholder else True


def walk(value, path=""):
    """Every part of a JSON value, with a path such as `passes[].seconds`."""
    yield path, value
    if isinstance(value, dict):
        for key in sorted(value):
            yield from walk(value[key], f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from walk(item, path + "[]")


def typed_keys(value):
    names = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
    return {f"{path}: {names.get(type(part), 'number')}" for path, part in walk(value) if path}


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def as_released(file):
    """A model has gained a key, on a line of its own. The rest of it is held to the byte."""
    data = file.read_bytes()
    return re.sub(rb'  "rms_distance": .*\n', b"", data) if file.name == "model.json" else data


def released(section, name, today):
    """What the release gave. While recording, that is the first that is given today."""
    if RECORDING:
        EXPECTED.setdefault(section, {}).setdefault(name, today)
    return EXPECTED[section][name]


def tearDownModule():
    if RECORDING:
        (HERE / "expected.json").write_text(json.dumps(EXPECTED, indent=1, sort_keys=True) + "\n")


class Release(CommandTest):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.programs = cls.enterClassContext(tempfile.TemporaryDirectory())

    def setUp(self):
        super().setUp()
        # The tests share their OpenCL builds.
        self.environment |= {"XDG_CACHE_HOME": self.programs}
        for name, content in inputs().items():
            self.write(name, content)

    def run_afresh(self, *words):
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        (self.folder / "out").mkdir()
        return self.report(*words)

    def expect_results(self, case, *more):
        """The flags in `more` must change nothing."""
        words = case.split()
        outputs = [] if "out/" in case else OUTPUTS[words[0]].split()
        report = self.run_afresh(*words, *outputs, *more)
        values = [pair for pair in walk(report) if pair[0] in RESULTS.split()]
        today = {file.name: digest(as_released(file)) for file in (self.folder / "out").iterdir()}
        today["report"] = digest(json.dumps(values).encode())
        self.assertEqual(today, released("results", case, today))
        return report

    def expect_keys(self, name, value):
        today = typed_keys(value)
        self.assertEqual(set(released("keys", name, sorted(today))) - today, set(), name)

    def place_model(self):
        if RECORDING:
            self.run_command(*FIT.split(), "--model", HERE / "model.json")
        shutil.copy(HERE / "model.json", self.folder)

    def test_results(self):
        for case in CASES:
            with self.subTest(case):
                self.expect_results(case)

    def test_results_on_a_device(self):
        for case, split in itertools.product(ON_DEVICE, [50, 100]):
            with self.subTest(case, split=split):
                report = self.expect_results(case, "--device", DEVICE, "--split", split)
                self.assertTrue(report["devices"], self.stderr)

    def test_predictions(self):
        for fit in expand("kmeans {narrow,wide}.npy -k 40 --max-iter 3 " + SPACES):
            with self.subTest(fit):
                words = fit.split()
                model = "-".join([words[1][:-4], words[-3], words[-1]]) + ".json"
                self.run_command(*words, "--model", model)
                self.expect_results(f"predict {model} {words[1].replace('.', '-new.')}")

    def test_the_releases_model_opens(self):
        self.place_model()
        self.expect_results("predict model.json narrow-new.npy")
        self.expect_results("predict model.json narrow-new.npy --annotate out/rows.csv")

    def record_checkpoint(self):
        """Kills a slowed fit early in its second start, which is the one that wins."""
        slowly = ["--checkpoint-every", 0.001, "--kernel", "plain", "--chunk", 1, "--threads", 1]
        path = HERE / "checkpoint.json"
        path.unlink(missing_ok=True)
        with self.start(*FIT.split(), *slowly, "--checkpoint", path) as process:
            while process.poll() is None:
                saved = json.loads(path.read_text()) if path.exists() else {"iterations": 0}
                if saved["iterations"] > 2 and saved["checkpoint"]["start"] == 1:
                    process.kill()

    def test_the_releases_checkpoint_resumes(self):
        unbroken = self.expect_results(FIT)
        if RECORDING:
            self.record_checkpoint()
        resume = ["--checkpoint", "checkpoint.json", "--resume"]
        shutil.copy(HERE / "checkpoint.json", self.folder)
        saved = json.loads(self.read("checkpoint.json"))
        self.assertLess(saved["iterations"], unbroken["iterations"] - 2)
        self.expect_results(FIT, *resume)

        # A fit that started again would give those bytes too, but would not see these changes.
        def iterations_after(checkpoint):
            self.write("checkpoint.json", json.dumps(checkpoint))
            return self.report(*FIT.split(), *resume)["iterations"]

        saved["iterations"] += 100
        self.assertEqual(iterations_after(saved), unbroken["iterations"] + 100)
        saved["checkpoint"]["best"] |= {"inertia": 0.0, "iterations": 299}
        self.assertEqual(iterations_after(saved), 299)

    def test_keys_of_reports(self):
        self.place_model()
        for case in REPORTS:
            with self.subTest(case):
                self.expect_keys(case.split()[0], self.run_afresh(*case.split()))

    @unittest.skipUnless(shutil.which("mpirun"), "there is no MPI")
    def test_keys_under_mpi(self):
        self.launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
        self.expect_keys("ranks", {"ranks": self.expect_results(ON_DEVICE[0])["ranks"]})

    def test_keys_of_a_trace(self):
        flags = ["--device", DEVICE, "--split", 50, "--trace", "trace.json"]
        report = self.expect_results(ON_DEVICE[0], *flags)
        self.expect_keys("on a device", {"devices": report["devices"]})
        events = json.loads(self.read("trace.json"))["traceEvents"]
        self.expect_keys("trace", {ph: [e for e in events if e["ph"] == ph] for ph in "MX"})

    def test_keys_of_a_sweep(self):
        self.write("sweep.json", json.dumps(SWEEP))
        report = self.report("sweep", "sweep.json", "--out", "out", "--device", DEVICE)
        self.expect_keys("sweep", report)
        self.expect_keys("sweep", json.loads(self.read("out/results.json")))
        self.expect_keys("sweep's csv", next(csv.DictReader(self.read("out/results.csv").split())))

    def flags(self, command, turn):
        """Every flag that the release's command had, with a value, or True for a switch."""
        text = self.run_command(command, "--help") if RECORDING else ""
        listed = re.findall(r"^  (-[-\w]+) (?:Excludes:|Needs:|(\S*))", text, re.M)
        flags = released("flags", command, dict(listed))
        # Every run has --json. A header leaves one row less to weigh.
        left_out = ["--json", "--header" if turn % 2 else "--no-header"]
        self.write("ones.txt", "1\n" * (59 + turn % 2))
        return {f: value_for(f, name, turn) for f, name in flags.items() if f not in left_out}

    def test_flags_are_still_accepted(self):
        config = {"command": "kmeans", "input": "plain.csv", "options": {"k": 2}}
        self.write("sweep.json", json.dumps(config))
        for turn, (command, arguments) in itertools.product(range(6), ARGUMENTS.items()):
            with self.subTest(command, turn=turn):
                flags = self.flags(command, turn)
                words = [word for pair in flags.items() for word in pair if word is not True]
                self.run_afresh(command, *arguments.split(), *words)
                if command == "kmeans":
                    shutil.copy(self.folder / flags["--model"], self.folder / "plain.json")

    def test_flags_are_still_a_sweeps_options(self):
        for command in ("kmeans", "knn", "outliers", "sort"):
            with self.subTest(command):
                options = {
                    flag.lstrip("-"): value
                    for flag, value in self.flags(command, 0).items()
                    if not (
                        str(value).startswith("out/") or flag in ("--checkpoint-every", "--resume")
                    )
                }
                config = {"command": command, "input": "plain.csv", "options": options}
                self.write("sweep.json", json.dumps(config))
                self.assertTrue(self.report("sweep", "sweep.json", "--out", "out")["complete"])
