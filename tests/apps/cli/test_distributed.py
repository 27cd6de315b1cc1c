"""Across ranks, beyond memory, and after a kill: always the bytes of one plain run."""

import gzip
import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import DEVICE, CommandTest, npy

OUTPUTS = {"--labels": "l.npy", "--model": "m.json", "--annotate": "a.csv"}
TCP = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]


def table(rows):
    """With an id, quoted line breaks, gaps, and a column that only its last value makes float64."""
    draw = random.Random(1)
    lines = []
    for row in range(rows):
        note = f'"a\n{row},x,1,2\n"' if row % 3 == 0 else "b"
        x = "NA" if row % 17 == 5 else draw.randrange(6)
        lines.append(
            f"{row},{note},{x},{1700000000 + (128 * draw.randrange(9) if row < rows - 1 else 1)}\n"
        )
    return "id,note,x,y\n", lines


class Fits(CommandTest):
    def outputs(self, *words, outputs=OUTPUTS):
        self.last = self.report(*words, *(word for pair in outputs.items() for word in pair))
        keys = [
            self.last.get(key) for key in ("rows", "precision", "inertia", "sizes", "candidates")
        ]
        return keys, [
            hashlib.sha256((self.folder / name).read_bytes()).hexdigest()
            for name in outputs.values()
        ]

    def saved(self):
        return json.loads(self.read("c.json")) if (self.folder / "c.json").exists() else None

    def blobs(self, rows, dims):
        self.run_command(
            "generate", "--rows", rows, "--dims", dims, "--blobs", 99, "--output", "x.npy"
        )
        return "x.npy"


@unittest.skipUnless(shutil.which("mpirun"), "there is no MPI")
class Ranks(Fits):
    def on(self, ranks, *flags):
        self.launcher = [
            "mpirun",
            "--allow-run-as-root",
            "--oversubscribe",
            *flags,
            "-n",
            str(ranks),
        ]

    def expect_same(self, *words, ranks=(2, 3, 5), **options):
        self.launcher = []
        alone = self.outputs(*words, **options)
        for count in ranks:
            self.on(count, *(TCP if count == 3 else []))
            self.assertEqual(self.outputs(*words, **options), alone, f"{count} ranks: {words}")
        return alone

    def test_every_seeding(self):
        self.write("w.txt", "".join(f"{row % 4 * 0.3}\n" for row in range(700)))
        fit = ["kmeans", self.blobs(700, 3), "-k", 9]
        self.expect_same(*fit, "--n-init", 2, ranks=(1, 2, 3, 5))
        self.assertEqual([rank["rows_read"] for rank in self.last["ranks"]], [140] * 5)
        self.assertEqual(list(self.last["ranks"][4]["seconds"]), ["load", "compute", "wait"])
        self.expect_same(*fit, "--init", "kmeans-parallel", "--weights", "w.txt", ranks=(3,))
        self.expect_same(*fit, "--init", "random", "--sample", 99, "--metric", "cosine", ranks=(5,))
        self.expect_same(*fit, "--init", "first", "--device", DEVICE, "--split", 50, ranks=(2,))
        self.expect_same("kmeans", "x.npy", "-k", "2..4", "--report", "r.html", ranks=(3,))

    def test_a_report_and_a_column_of_weights(self):
        rows = [
            f"{'pqr'[i % 3]},{i % 7 + 20 * (i % 3)},{'NA' if i % 40 == 9 else i % 4}\n"
            for i in range(120)
        ]
        rows[50] = "# 1,5,1\n"
        rows[90] = '"p,5,1\n'
        self.write("all.csv", "kind,x,w\n" + "".join(rows))
        self.write("1.csv", "kind,x,w\n" + "".join(rows[:70]))
        self.write("2.csv", "kind,x,w\n" + "".join(rows[70:]))
        fit = ["-k", "2..4", "--weights", "w", "--drop-missing", "--report", "r.html"]
        for files in (["all.csv"], ["1.csv", "2.csv"]):
            pages = []
            for ranks in (1, 3):
                self.on(ranks)
                result = self.outputs("kmeans", *files, *fit)
                pages.append((result, self.read("r.html").split("<dt>Note")[0]))
            self.assertEqual(*pages)
            self.assertEqual(self.last["rows"], 117)

    def test_text_shards_and_predict(self):
        header, lines = table(120)
        self.write("all.csv", header + "".join(lines))
        fit = ["-k", 4, "--drop-missing", "--standardize"]
        whole = self.expect_same("kmeans", "all.csv", *fit)
        self.assertEqual((self.last["precision"], self.last["columns"]), ("f64", ["x", "y"]))
        self.write("1.csv", header + "".join(lines[:50]))
        self.write("2.csv.gz", gzip.compress((header + "".join(lines[50:60])).encode()))
        self.write("3.csv", header + "".join(lines[60:]))
        self.assertEqual(
            self.expect_same("kmeans", "1.csv", "2.csv.gz", "3.csv", *fit, ranks=(2, 5)), whole
        )
        labels = self.expect_same(
            "predict",
            "m.json",
            "all.csv",
            "--drop-missing",
            ranks=(3,),
            outputs={"--labels": "p.npy"},
        )
        self.assertEqual(labels[1][0], whole[1][0])

    def test_empty_clusters_and_more_ranks_than_rows(self):
        start = ["--init", self.write("start.txt", "0\n10\n1000\n")]
        self.expect_same("kmeans", self.write("a.txt", "0\n1\n10\n11\n"), "-k", 3, *start)
        self.assertEqual(self.last["inertia"], 0.5)
        self.expect_same("kmeans", self.write("b.npy", npy([1, 2, 7], (3,))), "-k", 2, ranks=(5,))

    def test_zero_weights_are_counted_over_the_ranks(self):
        weights = ["--weights", self.write("w.txt", "1\n0\n0\n1\n")]
        data = self.write("a.txt", "0\n1\n10\n11\n")
        self.expect_same("kmeans", data, "-k", 3, *weights, ranks=(2,))
        self.assertEqual(self.stderr.count("only 2 of the 4 rows have a weight"), 1, self.stderr)

    def test_rows_move_to_a_rank_that_has_none(self):
        data = gzip.compress((self.folder / self.blobs(100000, 8)).read_bytes(), 1)
        fit = ["kmeans", self.write("x.npy.gz", data), "-k", 300, "--init", "first"]
        self.expect_same(*fit, "--iterations", 60, "--kernel", "plain", ranks=(2,))
        self.assertEqual(self.last["ranks"][1]["rows_read"], 0)
        self.assertGreater(self.last["ranks"][1]["rows"], 0)

    def test_a_rank_sleeps_while_it_waits_for_another(self):
        def usage(pid):
            """Seconds of CPU, and times that its main thread has slept."""
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            words = Path(f"/proc/{pid}/status").read_text().split()
            return (
                (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
                int(words[words.index("voluntary_ctxt_switches:") + 1]),
            )

        fit = ["kmeans", self.blobs(700, 3), "-k", 9, "--iterations", 10**9, "--device", "none"]
        self.on(2)
        self.launcher += ["sh", "-c", 'echo $$ >"$OMPI_COMM_WORLD_RANK.pid" && exec "$@"', "sh"]
        saving = ["--checkpoint", "c.json", "--checkpoint-every", 0.001]
        with self.start(*fit, *saving, stderr=subprocess.DEVNULL) as launcher:
            try:
                while not (saved := self.saved()) or saved["iterations"] == 0:
                    self.assertIsNone(launcher.poll())
                    time.sleep(0.01)
                waiting, stopped = (int(self.read(f"{rank}.pid")) for rank in (1, 0))
                os.kill(stopped, signal.SIGSTOP)
                time.sleep(0.3)
                began, before = time.monotonic(), usage(waiting)
                time.sleep(0.5)
                after, seconds = usage(waiting), time.monotonic() - began
                os.kill(stopped, signal.SIGCONT)
            finally:
                launcher.terminate()
        # A busy machine can only lower both.
        self.assertLess(after[0] - before[0], 0.2 * seconds)
        self.assertLess(after[1] - before[1], 1000 * seconds)

    def test_a_failure_on_one_rank_ends_all_with_one_message(self):
        def fails(*words, saying, status=1):
            self.assertEqual(self.run_command(*words, status=status), "")
            self.assertEqual(self.stderr.count("coexec: error"), 1, self.stderr)
            self.assertIn(saying, self.stderr)

        self.on(3)
        for last, saying in (
            ("1,x", 'line 41, column 2: "x"'),
            ("1", "line 41 has 1 field"),
            ('1,"', "line 41 has a quote"),
        ):
            fails("kmeans", self.write("a.csv", "1,2\n3,5\n" * 20 + last), "-k", 2, saying=saying)
        bad = self.write("b.npy", npy([1, 2, 3, 4, 5, float("inf")], (6,)))
        fails("kmeans", bad, "-k", 2, "--labels", "l.txt", saying="b.npy row 5")
        fails("sort", bad, saying="does not run across ranks", status=2)
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["a.csv", "b.npy"])


class BeyondMemory(Fits):
    def test_a_limit_changes_nothing_but_the_memory(self):
        fit = ["kmeans", self.blobs(2_000_000, 16), "-k", 70, "--max-iter", 4, "--standardize"]
        outputs = {"--labels": "l.npy", "--model": "m.json"}
        free = self.outputs(*fit, outputs=outputs)
        self.assertEqual(self.outputs(*fit, "--host-memory", "32M", outputs=outputs), free)
        self.assertLess(self.last["peak_memory"], 32 << 20)
        self.environment |= {"TMPDIR": str(self.folder / "missing")}
        self.refuses(*fit, "--host-memory", "32M", saying="Set TMPDIR")


class Resuming(Fits):
    def setUp(self):
        super().setUp()
        self.fit = ["kmeans", self.blobs(30000, 8), "-k", 60, "--n-init", 3, "--kernel", "plain"]
        self.saving = [*self.fit, "--checkpoint", "c.json", "--resume"]

    def test_after_any_kill(self):
        unbroken = self.outputs(*self.fit)
        for start in range(3):
            with self.start(
                *self.saving,
                "--checkpoint-every",
                0.001,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ) as process:
                while process.poll() is None and not (
                    (saved := self.saved())
                    and saved["checkpoint"]["start"] >= start
                    and saved["iterations"] > 2
                ):
                    time.sleep(0.001)
                process.kill()
        if shutil.which("mpirun"):
            self.launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3"]
        self.assertEqual(self.outputs(*self.saving), unbroken)
        self.assertIn("going on from", self.stderr)
        self.launcher = []
        self.assertEqual(self.outputs(*self.saving), unbroken)
        self.assertEqual(self.report("predict", "c.json", "x.npy")["k"], 60)

    def test_a_signal_saves_at_once(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            for _ in range(20):
                (self.folder / "c.json").unlink(missing_ok=True)
                with self.start(
                    *self.saving, "--iterations", 10**9, stderr=subprocess.PIPE
                ) as process:
                    process.stderr.readline()
                    time.sleep(0.5)
                    process.send_signal(number)
                    self.assertEqual(process.wait(timeout=20), -number)
                # On a busy machine the signal may come before the seeding is done.
                if self.saved():
                    break
            self.assertEqual(self.saved()["k"], 60)

    def test_another_fits_checkpoint_is_refused(self):
        self.run_command(*self.saving, "--max-iter", 1)
        self.refuses(
            *self.saving, "--max-iter", 1, "--seed", 5, saying="it has seed 0, and this one has 5"
        )
        data = bytearray((self.folder / "x.npy").read_bytes())
        data[-4] ^= 1
        self.write("x.npy", bytes(data))
        self.refuses(*self.saving, "--max-iter", 1, saying="it has data")
