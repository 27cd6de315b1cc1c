"""--refine, --hierarchical, --max-size and --batch, as the command runs them."""

import json
import shutil
import subprocess
import time

from test_distributed import Fits

METHODS = {
    "refine": ["--refine"],
    "hierarchical": ["--hierarchical", "--iterations", 40],
    "max-size": ["--max-size", 170],
    "batch": ["--batch", 64, "--iterations", 6, "--n-init", 2],
}
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3"]
OUTPUTS = {"--labels": "l.npy", "--model": "m.json"}
SAVING = ["--checkpoint", "c.json", "--resume"]


class Methods(Fits):
    def setUp(self):
        super().setUp()
        self.fit = ["kmeans", self.blobs(10000, 8), "-k", 60, "--device", "none"]

    def kill_once(self, words, ready):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with self.start(*words, "--checkpoint-every", 0.001, **quiet) as process:
            while process.poll() is None and not ((saved := self.saved()) and ready(saved)):
                time.sleep(0.001)
            process.kill()

    def test_each_goes_on_after_a_kill_on_other_ranks(self):
        ready = {
            "refine": lambda saved: saved["checkpoint"]["steps"] > 0,
            "hierarchical": lambda saved: saved["iterations"] > 1,
            "max-size": lambda saved: saved["checkpoint"]["stage"] == "capping",
            "batch": lambda saved: saved["checkpoint"]["start"] == 1,
        }
        for name, flags in METHODS.items():
            with self.subTest(name):
                self.launcher = []
                (self.folder / "c.json").unlink(missing_ok=True)
                unbroken = self.outputs(*self.fit, *flags, outputs=OUTPUTS)
                self.kill_once([*self.fit, *flags, *SAVING], ready[name])
                self.launcher = MPIRUN if shutil.which("mpirun") else []
                self.assertEqual(
                    self.outputs(*self.fit, *flags, *SAVING, outputs=OUTPUTS), unbroken
                )
                self.assertIn("going on from", self.stderr)
                self.assertEqual(self.saved()["version"], 2)
                self.assertEqual(json.loads(self.read("m.json"))["version"], 1)
                self.assertEqual(self.report("predict", "c.json", "x.npy")["k"], 60)

    def test_a_checkpoint_knows_its_method(self):
        self.run_command(*self.fit, *SAVING)
        self.assertEqual(self.saved()["version"], 1)
        self.refuses(
            *self.fit, *SAVING, "--refine", saying="has refine false, and this one has true"
        )
        self.run_command(*self.fit, "--checkpoint", "c.json", "--max-size", 200)
        self.refuses(*self.fit, *SAVING, saying="has max-size 200, and this one has false")

    def test_a_damaged_checkpoint_says_so(self):
        for flags, change in [
            (["--hierarchical"], {"cells": [0] * 60}),
            (["--hierarchical"], {"cells": [*range(-1, 9)] * 6}),
            (["--hierarchical"], {"coarse": [1]}),
            (["--hierarchical"], {"stage": "capping"}),
            (["--refine"], {"stage": "resting"}),
            (["--refine"], {"best": None}),
            (["--refine"], {"stage": "breathing", "best": None, "depth": 10**9}),
            (["--batch", 99], {"window": [1]}),
        ]:
            with self.subTest(change):
                self.run_command(*self.fit, *flags, "--checkpoint", "c.json")
                model = self.saved()
                self.write(
                    "c.json", json.dumps(model | {"checkpoint": model["checkpoint"] | change})
                )
                self.refuses(*self.fit, *flags, *SAVING, saying="is a damaged checkpoint")

    def test_what_does_not_go_together_is_named(self):
        for other in (
            ["--refine"],
            ["--hierarchical"],
            ["--max-size", 999],
            ["--sample", 99],
            ["--tol", 1],
        ):
            self.refuses(*self.fit, "--batch", 99, *other, saying=other[0], status=2)
        self.refuses(
            *self.fit,
            "--hierarchical",
            "--init",
            "x.npy",
            saying="--init cannot be a file",
            status=2,
        )
        self.refuses(*self.fit, "--max-size", 166, saying="The least possible is 167.")

    def test_a_cap_holds_for_a_sample_and_for_each_k(self):
        fit = ["kmeans", "x.npy", "-k", "50,60", "--max-size", 200, "--sample", 900, "--refine"]
        self.assertEqual(max(self.report(*fit, "--n-init", 2, "--report", "r.html")["sizes"]), 200)
        self.assertIn("Convergence", self.read("r.html"))

    def test_a_memory_limit_changes_nothing_but_the_memory(self):
        fit = ["kmeans", self.blobs(600_000, 48), "-k", 40, "--device", "none", "--max-iter", 1]
        for flags, limit in (
            (["--batch", 512], 32),
            (["--hierarchical"], 32),
            (["--refine"], 32),
            (["--max-size", 18000], 128),
        ):
            with self.subTest(flags):
                free = self.outputs(*fit, *flags, outputs=OUTPUTS)
                limited = self.outputs(*fit, *flags, "--host-memory", f"{limit}M", outputs=OUTPUTS)
                self.assertEqual(limited, free)
                self.assertLess(self.last["peak_memory"], limit << 20)
