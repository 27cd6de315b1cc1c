"""Killed runs, inputs that change, and limits on memory."""

import contextlib
import ctypes
import errno
import gzip
import hashlib
import json
import os
import platform
import random
import re
import resource
import shutil
import struct
import subprocess
import time
import unittest
from pathlib import Path

from harness import COMMAND, DEVICE, CommandTest, npy

# Its shadow memory is part of the peak.
SANITIZED = b"__asan_init" in Path(COMMAND).read_bytes()
# The MPI module is not found through its dlopen().
HAS_MPI = shutil.which("mpirun") and not SANITIZED
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
OPENAT = {"x86_64": 257, "aarch64": 56}.get(platform.machine())


def forbid_nameless_files():
    """As NFS does. A seccomp filter fails each openat() of this process that has O_TMPFILE."""
    load, equals, has_bits, answer = 0x20, 0x15, 0x45, 0x06
    steps = [
        (load, 0, 0, 0),
        (equals, 0, 3, OPENAT),
        (load, 0, 0, 32),
        (has_bits, 0, 1, os.O_TMPFILE & ~os.O_DIRECTORY),
        (answer, 0, 0, 0x50000 | errno.EOPNOTSUPP),
        (answer, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    no_new_privileges, set_filter = 38, 22
    prctl = ctypes.CDLL(None).prctl
    if prctl(no_new_privileges, 1, 0, 0, 0) or prctl(set_filter, 2, program, 0, 0):
        raise OSError("there is no seccomp")


class Limits(CommandTest):
    def generate(self, name, rows, dims):
        self.run_command("generate", "--rows", rows, "--dims", dims, "--output", name)
        return name

    def pipe(self, name):
        """Opening it blocks until the other end is opened, which holds a run at a known place."""
        (self.folder / name).unlink(missing_ok=True)
        os.mkfifo(self.folder / name)
        return name

    def names(self):
        return sorted(path.name for path in self.folder.iterdir())


class Drafts(Limits):
    def setUp(self):
        super().setUp()
        self.fit = ["kmeans", self.generate("x.npy", 20000, 4), "-k", 2, "--labels", "l.txt"]

    def drafts(self):
        return [name for name in self.names() if name.startswith(".coexec")]

    @contextlib.contextmanager
    def writing(self, **options):
        """A run that has written its labels, and is stuck in another output."""
        words = [*self.fit, "--annotate", self.pipe("rows.csv")]
        with (
            self.start(*words, stdout=subprocess.DEVNULL, **options) as process,
            (self.folder / "rows.csv").open("rb") as rows,
        ):
            yield process, rows

    def test_a_killed_run_leaves_nothing(self):
        self.write("l.txt", "old")
        with self.writing() as (process, _):
            process.kill()
        self.assertEqual(self.names(), ["l.txt", "rows.csv", "x.npy"])
        self.assertEqual(self.read("l.txt"), "old")

    @unittest.skipUnless(OPENAT, "the filter does not know this processor")
    def test_a_named_draft_goes_once_its_run_is_dead(self):
        with self.writing(preexec_fn=forbid_nameless_files) as (process, _):
            (draft,) = self.drafts()
            os.utime(self.folder / draft, (0, 0))
            self.run_command(*self.fit)
            self.assertEqual(self.drafts(), [draft])
            process.kill()
        os.utime(self.folder / draft)
        labels = self.read("l.txt")
        self.write("l.txt", "old")
        with self.writing(preexec_fn=forbid_nameless_files) as (process, rows):
            rows.read()
        self.assertEqual((process.returncode, self.drafts(), self.read("l.txt")), (0, [], labels))

    def test_only_what_is_surely_a_stale_draft_is_removed(self):
        stale = [".coexec-3141592653", ".coexec-3141592653.draft@elsewhere"]
        own = [".coexec-2024", ".coexec-3141592653.csv", ".coexec-notes", ".coexec-"]
        in_use = ".coexec-2718281828"
        recent = [".coexec-1618033988", ".coexec-1618033988.draft@elsewhere"]
        for name in [*stale, *own, in_use, *recent]:
            hours = 1 if name in recent else 48
            os.utime(self.folder / self.write(name, "1\n"), (0, time.time() - 3600 * hours))
        link = ".coexec-1414213562"
        (self.folder / link).symlink_to(".coexec-2024")
        with (self.folder / in_use).open("ab"):
            self.run_command(*self.fit)
        self.assertEqual(self.drafts(), sorted([*own, in_use, *recent, link]))


def truncate(path):
    os.truncate(path, 0)


def rewrite(path):
    """The second half gets the bytes of the first."""
    data = path.read_bytes()
    with path.open("r+b") as file:
        file.seek(len(data) // 8 * 4)
        file.write(data[len(data) // 32 * 4 : len(data) // 8 * 4])


def rewrite_with_the_old_time(path):
    old = path.stat()
    rewrite(path)
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))


class ChangingInputs(Limits):
    WEIGHTS = "1\n" * 20000

    def setUp(self):
        super().setUp()
        self.fit = ["kmeans", "x.npy", "-k", 3, "--labels", "l.txt"]
        self.generate("x.npy", 20000, 4)

    def interrupt(self, words, act, feed=None, **options):
        """Acts once the run has opened the pipe, to read `feed` or else to write."""
        pipe = self.folder / self.pipe("pipe.csv")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with self.start(*words, **pipes, **options) as process:
            with contextlib.suppress(BrokenPipeError), pipe.open("w" if feed else "r") as end:
                act()
                end.write(feed) if feed else end.read()
            return self.end_of(process)

    def end_of(self, process):
        try:
            out, err = process.communicate(timeout=60)
        finally:
            process.terminate()
        self.stderr = err.decode()
        return process.returncode, out

    def expect_complaint(self, result, name):
        self.assertEqual(result, (1, b""), self.stderr)
        self.assertEqual(self.stderr.count("coexec: error"), 1, self.stderr)
        self.assertIn(f"coexec: error: {name} changed", self.stderr)
        self.assertEqual([left for left in self.names() if left.startswith((".", "l."))], [])

    def expect_noticed(self, words, name, feed=None, **options):
        path = self.folder / name
        whole = path.read_bytes()
        for change in (truncate, rewrite, rewrite_with_the_old_time):
            with self.subTest(words=words, name=name, change=change.__name__):
                (self.folder / "l.txt").unlink(missing_ok=True)
                self.write(name, whole)
                result = self.interrupt(words, lambda do=change: do(path), feed, **options)
                self.expect_complaint(result, name)
        self.write(name, whole)

    def test_before_the_work(self):
        self.expect_noticed([*self.fit, "--weights", "pipe.csv"], "x.npy", self.WEIGHTS)
        search = ["knn", "x.npy", "pipe.csv", "-k", 2, "--indices", "l.txt"]
        self.expect_noticed(search, "x.npy", "1,2,3,4\n")
        start = ["kmeans", "x.npy", "-k", 1, "--init", "pipe.csv", "--labels", "l.txt"]
        self.write("w.txt", self.WEIGHTS)
        self.expect_noticed([*start, "--weights", "w.txt"], "w.txt", "1,2,3,4\n")

    def test_while_the_outputs_are_written(self):
        text = self.generate("x.csv", 60000, 4)
        annotate = ["--labels", "l.txt", "--annotate", "pipe.csv"]
        self.expect_noticed(["kmeans", text, "-k", 3, *annotate], text)
        start = self.generate("start.csv", 300, 4)
        fit = ["kmeans", "x.npy", "-k", 300, "--max-iter", 1, "--init", start]
        self.expect_noticed([*fit, *annotate], start)
        self.run_command("kmeans", "x.npy", "-k", 3, "--model", "m.json")
        self.expect_noticed(["predict", "m.json", text, "x.npy", *annotate], "x.npy")
        queries = self.generate("q.npy", 2000, 4)
        both = ["--indices", "l.txt", "--distances", "pipe.csv"]
        self.expect_noticed(["knn", "x.npy", queries, "-k", 20, *both], queries)
        column = self.generate("v.npy", 50000, 1)
        self.expect_noticed(["sort", column, "--output", "l.txt", "--indices", "pipe.csv"], column)
        found = ["outliers", "x.npy", "-k", 1, "--top", 6000, "--output", "pipe.csv"]
        self.expect_noticed(found, "x.npy")

    def test_more_shards_than_descriptors(self):
        shards = [self.write(f"{i}.csv", "1.5,2\n3,4.5\n" * 100) for i in range(100)]
        self.expect_noticed(
            ["kmeans", *shards, "-k", 2, "--labels", "l.txt", "--weights", "pipe.csv"],
            shards[-1],
            self.WEIGHTS,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        )

    def test_the_file_that_was_opened_may_lose_its_name(self):
        fit = [*self.fit, "--weights", "pipe.csv"]
        self.run_command(*self.fit)
        labels, path = self.read("l.txt"), self.folder / "x.npy"
        for act in (
            lambda: (self.folder / self.write("new", "other")).replace(path),
            lambda: path.rename(self.folder / "moved"),
            lambda: path.chmod(0o600),
            lambda: os.link(path, self.folder / "link"),
            path.unlink,
        ):
            self.generate("x.npy", 20000, 4)
            self.assertEqual(self.interrupt(fit, act, self.WEIGHTS)[0], 0, self.stderr)
            self.assertEqual(self.read("l.txt"), labels)

    def test_an_output_may_be_added_to_its_input(self):
        with (self.folder / self.write("a.txt", "1\n2\n9\n")).open("ab") as file:
            process = self.start("sort", "a.txt", "--indices", "/dev/stdout", stdout=file)
            self.assertEqual(process.wait(), 0)
        self.assertTrue(self.read("a.txt").startswith("1\n2\n9\n0\n1\n2\n"))

    def change_in_the_fit(self, change, *words, name="x.npy"):
        """Waits for the log of a third pass, in a fit that would not end."""
        endless = ["-k", 3, "--labels", "l.txt", "--iterations", "1e12", "-vv"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with self.start("kmeans", *words, *endless, bufsize=0, **pipes) as process:
            passes = (line for line in process.stderr if b"assign" in line and b"debug" in line)
            for _ in range(3):
                next(passes)
            change(self.folder / name)
            self.expect_complaint(self.end_of(process), name)

    def test_on_a_drivers_thread(self):
        self.change_in_the_fit(truncate, "x.npy", "--device", DEVICE, "--split", 100)

    def test_a_checkpoint_has_nothing_from_changed_rows(self):
        def spoil(path):
            with path.open("r+b") as file:
                file.seek(-40000, os.SEEK_END)
                file.write(struct.pack("<f", 1e9) * 10000)

        saving = ["--checkpoint", "c.json", "--checkpoint-every", 0.001]
        for launcher in [[], *([MPIRUN] if HAS_MPI else [])]:
            shard = self.generate("y.npy", 20000, 4)
            self.run_command("kmeans", "x.npy", "-k", 3, *saving)
            self.launcher = launcher
            # Under MPI it is not the rows of the rank that saves.
            inputs = ["x.npy", shard] if launcher else [shard]
            self.change_in_the_fit(spoil, *inputs, *saving, name=shard)
            self.launcher = []
            self.assertLess(max(map(max, json.loads(self.read("c.json"))["centroids"])), 1e4)

    @unittest.skipUnless(HAS_MPI, "there is no MPI")
    def test_ranks_give_one_message(self):
        self.launcher = MPIRUN
        self.change_in_the_fit(truncate, "x.npy")

    def test_a_sweep(self):
        options = {"k": 3, "weights": "pipe.csv"}
        config = {"command": "kmeans", "input": "x.npy", "options": options, "warmups": 0}
        self.write("s.json", json.dumps(config | {"repeats": 1}))
        result = self.interrupt(
            ["sweep", "s.json", "--out", "out"],
            lambda: rewrite(self.folder / "x.npy"),
            self.WEIGHTS,
        )
        self.expect_complaint(result, "x.npy")
        self.assertEqual(list((self.folder / "out").iterdir()), [])


def scaled(count):
    """Where the peak cannot be judged, a size that is quick."""
    return count // 100 if SANITIZED else count


class HostMemory(Limits):
    def result(self, *words, **options):
        self.last = self.report(*words, **options)
        keys = ("rows", "inertia", "sizes", "outliers", "confusion")
        outputs = sorted(self.folder.glob("out*"))
        digests = [hashlib.sha256(path.read_bytes()).digest() for path in outputs]
        for path in outputs:
            path.unlink()
        return [self.last.get(key) for key in keys], digests

    def named_limit(self, *words, limit="1M", **options):
        self.assertEqual(self.run_command(*words, "--host-memory", limit, status=1, **options), "")
        self.assertEqual(list(self.folder.glob("out*")), [])
        return int(re.search(r"too small for this job. Give it (\d+)M", self.stderr)[1])

    def expect_held(self, *words, beyond=True, **options):
        """At the limit that a refusal names. If `beyond`, a free run takes more than that."""
        words = (*words, "--threads", 2)
        limit = self.named_limit(*words, **options)
        free = self.result(*words, **options)
        unlimited = self.last["peak_memory"]
        self.assertEqual(self.result(*words, "--host-memory", f"{limit}M", **options), free, words)
        if not SANITIZED:
            self.assertLessEqual(self.last["peak_memory"], limit << 20, words)
            self.assertTrue(unlimited > limit << 20 or not beyond, (words, unlimited, limit))

    def test_neighbours(self):
        base = self.generate("x.npy", scaled(250_000), 64)
        outputs = ["--indices", "out.ivecs", "--distances", "out.npy"]
        for count in (20, 300):
            self.expect_held("knn", base, self.generate("q.npy", count, 64), "-k", 9, *outputs)
        many = self.generate("many.npy", scaled(150_000), 2)
        self.expect_held("knn", self.generate("few.npy", 30, 2), many, "-k", 30, *outputs)

    def test_outliers(self):
        self.expect_held("outliers", self.generate("x.npy", scaled(120_000), 64), "-k", 3)
        narrow = self.generate("y.npy", scaled(1_600_000), 4)
        self.expect_held("outliers", narrow, "-k", 2, "--score", "mean")

    def test_trees_and_eight_bits(self):
        base, queries = (
            self.generate("x.npy", scaled(2_500_000), 3),
            self.generate("q.npy", 3000, 3),
        )
        self.expect_held("knn", base, queries, "-k", 3, "--indices", "out.npy")
        base, queries = (
            self.generate("x.npy", scaled(40_000), 512),
            self.generate("q.npy", 300, 512),
        )
        self.expect_held("knn", base, queries, "-k", 3, "--indices", "out.npy")
        fit = ["-k", 200, "--init", "first", "--iterations", 3, "--labels", "out.npy"]
        self.expect_held("kmeans", base, *fit)

    def test_sort(self):
        # Of these bits many are NaN, and the zeros make a bucket that cannot be split.
        draw = random.Random(1)
        bits = draw.randbytes(16 * scaled(3 << 19)) + struct.pack("<2f", 0, -0.0) * 2 * scaled(
            1 << 19
        )
        single = self.write("f.npy", npy([], (len(bits) // 4,)) + bits)
        self.expect_held("sort", single, "--output", "out.npy")
        whole = self.write("i.npy", npy([], (len(bits) // 16,), ">i8") + bits[len(bits) // 2 :])
        both = ["--output", "out.npy", "--indices", "out-order.npy", "--descending"]
        self.expect_held("sort", whole, *both)

    def test_compressed_and_piped(self):
        data = (self.folder / self.generate("x.fvecs", scaled(250_000), 64)).read_bytes()
        packed = self.write("x.fvecs.gz", gzip.compress(data, 0))
        fit = ["kmeans", packed, "-k", 8, "--max-iter", 3, "--labels", "out.txt"]
        self.expect_held(*fit)
        self.run_command(*fit[:-2], "--model", "m.json")
        fortran = npy([], (scaled(250_000), 64), "<i4", fortran=True) + data[: scaled(64_000_000)]
        self.expect_held("predict", "m.json", "-", "--labels", "out.npy", stdin=fortran)
        if not SANITIZED:
            self.environment |= {"TMPDIR": str(self.folder / "missing")}
            self.refuses(*fit, "--host-memory", "64M", saying="Set TMPDIR")

    def test_text_with_gaps_and_labels(self):
        lines = [
            f"{i * 0.37 % 5:.2f},{i % 701 if i % 13 else 'NA'},{'ab'[i % 2] if i % 17 else ''}\n"
            for i in range(10007)
        ]
        text = self.write("x.csv", "x,item_id,kind\n" + "".join(lines) * scaled(200))
        few = self.write("q.csv", "x,item_id,kind\n" + "".join(lines[:40]))
        vote = ["-k", 3, "--label-column", "kind", "--predictions", "out.csv", "--drop-missing"]
        self.expect_held("knn", text, few, *vote, "--indices", "out.npy", "--standardize")
        order = ["--columns", "item_id", "--drop-missing", "--indices", "out.npy"]
        self.expect_held("sort", text, *order)
        fit = ["-k", 3, "--max-iter", 1, "--init", "first", "--drop-missing"]
        self.expect_held("kmeans", text, few, *fit, "--annotate", "out.csv")

    def test_labels_that_all_differ_are_counted(self):
        rows = "".join(f"{i % 977}.5,label number {i} of many\n" for i in range(scaled(200_000)))
        files = self.write("x.csv", "x,name\n" + rows), self.write("q.csv", "x\n1.5\n")
        vote = ["-k", 1, "--label-column", "name", "--predictions", "out.csv"]
        self.expect_held("knn", *files, *vote, beyond=False)

    def test_devices_are_looked_for_only_if_there_is_room(self):
        fit = ["kmeans", self.generate("x.npy", 20000, 16), "-k", 50]
        small = self.named_limit(*fit, "--threads", 2)
        fit += ["--iterations", 10**6, "--threads", 2, "-v"]
        for limit, looks in ((small, False), (2048, True)):
            with self.start(*fit, "--host-memory", f"{limit}M", stderr=subprocess.PIPE) as process:
                log = next(line for line in process.stderr if b" look" in line)
                process.kill()
            self.assertEqual(b"looking for devices" in log, looks or limit >= 512, log)

    def test_a_named_device_is_counted(self):
        search = ["knn", self.generate("x.npy", 300, 4), "-k", 2, "--indices", "out.npy"]
        on_device = [*search, "--device", DEVICE, "--split", 50]
        self.assertGreater(self.named_limit(*on_device, limit="40M"), 60)
        self.expect_held(*on_device, beyond=False)

    @unittest.skipIf(SANITIZED, "the peak is not the job's")
    def test_a_small_job_takes_a_small_limit(self):
        small = self.generate("x.csv", 300, 1)
        for job in (["kmeans", "-k", 2], ["knn", "-k", 2], ["outliers", "-k", 2], ["sort"]):
            peak = self.report(*job, small)["peak_memory"]
            self.run_command(*job, small, "--host-memory", peak)
            self.run_command(*job, small, "--host-memory", peak + peak // 8)
            self.assertEqual(self.stderr, "")

    def test_what_cannot_spill_is_refused_before_the_work(self):
        fit = ["kmeans", self.generate("x.npy", 3000, 2), "-k", "2..3", "--labels", "out.txt"]
        self.assertGreater(self.named_limit(*fit, "-vv", limit="30M"), 30)
        self.assertNotIn("debug", self.stderr)
        self.expect_held(*fit, beyond=False)
