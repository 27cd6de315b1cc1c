"""Public data sets, against results from a separate implementation of the definitions."""

import os
import statistics
import unittest
from pathlib import Path

from harness import DEVICE, ROOT, CommandTest

DATA = Path(os.environ.get("COEXEC_TEST_DATA", ROOT.parent / "shared" / "data"))

FITS = [
    ("minebench/color17695.bin", "1-9", 10, 58, 66242.57133958489),
    ("uci/iris.data", "1-4", 3, 12, 78.94506482291035),
    ("uci/winequality-red.csv", "1-11", 4, 32, 283160.60290950537),
    ("rodinia/10000_34f.txt", "2-35", 10, 223, 25800.546994447708),
    ("uci/letter-recognition.data", "2-17", 26, 66, 625265.2395308018),
    ("vectors/sift-dataset-5k.tsv", "1-128", 64, 32, 291995757.2792969),
]

# Rows, and the columns that are neither text nor a row id.
SHAPES = {
    "franti/a3.txt": (7500, 2),
    "franti/a3-gt.txt": (50, 2),
    "franti/birch1.txt": (100000, 2),
    "franti/birch1-gt.txt": (100, 2),
    "franti/s1.txt": (5000, 2),
    "franti/s1-gt.txt": (15, 2),
    "franti/unbalance.txt": (6500, 2),
    "franti/unbalance-gt.txt": (8, 2),
    "minebench/color100.bin": (100, 9),
    "minebench/color100.txt": (100, 9),
    "minebench/color17695.bin": (17695, 9),
    "minebench/random-n2048-d16-c16.txt.gz": (2048, 16),
    "outliers/cardio.csv": (1831, 22),
    "rodinia/100": (100, 35),
    "rodinia/10000_34f.txt": (10000, 34),
    "uci/Mall_Customers.csv": (200, 3),
    "uci/Wholesale customers data.csv": (440, 8),
    "uci/iris.data": (150, 4),
    "uci/letter-recognition.data": (20000, 16),
    "uci/pendigits.tes": (3498, 17),
    "uci/pendigits.tra": (7494, 17),
    "uci/penguins.csv": (342, 5),
    "uci/winequality-red.csv": (1599, 12),
    "vectors/clusterable_data.npy": (2309, 2),
    "vectors/rel_breitwigner_pdf_sample_data_ROOT.npy": (1203, 4),
    "vectors/sift-dataset-5k.tsv": (5000, 128),
    "vectors/sift-query-3.tsv": (3, 128),
    "vectors/siftmicro_base.fvecs": (100, 128),
    "vectors/siftsmall_learn_256pts.fbin": (256, 128),
    "vectors/siftsmall_query.fvecs": (100, 128),
}

# Fränti's sets: k, the inertia from the true centroids, and scikit-learn's mean multiple of it.
FRANTI = {
    "s1": (15, 8.917650e12, 1.147),
    "a3": (50, 2.893750e10, 1.140),
    "unbalance": (8, 2.144921e11, 1.000),
    "birch1": (100, 9.277286e13, 1.074),
}


@unittest.skipUnless(DATA.is_dir(), "the public data sets are not here: set COEXEC_TEST_DATA")
class PublicData(CommandTest):
    def test_the_same_bytes_under_every_split(self):
        for name, columns, k, iterations, inertia in FITS:
            fit = ["kmeans", DATA / name, "--columns", columns, "-k", k, "--precision", "f32"]
            fit += ["--init", "first", "--tol", 0, "--labels", "l.txt", "--centroids", "c.txt"]
            outputs = set()
            for split in (None, 0, 37, 100, "queue", "auto"):
                with self.subTest(name, split=split):
                    sharing = [] if split is None else ["--device", DEVICE, "--split", split]
                    report = self.report(*fit, *sharing)
                    self.assertEqual(
                        (report["iterations"], report["inertia"]), (iterations, inertia)
                    )
                    outputs.add(self.read("l.txt") + self.read("c.txt"))
            self.assertEqual(len(outputs), 1)

    def test_neighbours_and_outliers(self):
        digits = [
            "knn",
            DATA / "uci/pendigits.tra",
            DATA / "uci/pendigits.tes",
            "--label-column",
            17,
        ]
        cardio = [
            "outliers",
            DATA / "outliers/cardio.csv",
            "--ignore",
            "label",
            "-k",
            40,
            "--top",
            10,
        ]
        for sharing in ([], ["--device", DEVICE, "--split", 60]):
            correct = [self.report(*digits, "-k", k, *sharing)["correct"] for k in (1, 3)]
            self.assertEqual(correct, [3419, 3421])
            found = self.report(*cardio, *sharing)["outliers"]
            rows = [1781, 1779, 1780, 1741, 1778, 1777, 1123, 98, 1722, 1720]
            self.assertEqual([outlier["row"] for outlier in found], rows)
            self.assertAlmostEqual(found[0]["score"], 20.82168, places=4)

    def test_every_file_loads(self):
        for name, shape in SHAPES.items():
            with self.subTest(name):
                report = self.report("kmeans", DATA / name, "-k", 1, "--drop-missing")
                self.assertEqual((report["rows"], report["dims"]), shape)

    def test_seeding_is_as_good_as_scikit_learns(self):
        for name, (k, best, peer) in FRANTI.items():
            fit = ["kmeans", DATA / f"franti/{name}.txt", "-k", k]
            truth = self.report(*fit, "--init", DATA / f"franti/{name}-gt.txt")
            self.assertAlmostEqual(truth["inertia"] / best, 1, places=4)
            ratios = [self.report(*fit, "--seed", seed)["inertia"] / best for seed in range(20)]
            # Two standard errors of the difference between two means of 20.
            error = 2 * statistics.stdev(ratios) * (2 / 20) ** 0.5
            self.assertLessEqual(statistics.mean(ratios), peer + error + 5e-4, name)

    def test_refining_finds_every_true_cluster(self):
        for name, (k, best, _) in FRANTI.items():
            for seed in range(10):
                fit = ["kmeans", DATA / f"franti/{name}.txt", "-k", k, "--refine", "--seed", seed]
                # A missed cluster costs at least 2%.
                self.assertLess(self.report(*fit)["inertia"], 1.001 * best, (name, seed))
