"""`coexec knn` and `coexec outliers`."""

import json
import math
import struct

from harness import CommandTest, npy, read_npy

TRAIN = "x,kind,y\n0,=cat,0\n1,=cat,0\n,dog,3\n9,dog,0\n10,dog,0\n"


class Knn(CommandTest):
    def test_classifies_by_name_and_keeps_the_files_row_numbers(self):
        self.write("train.csv", TRAIN)
        self.write("test.csv", "y,x,kind\n0,8,dog\nNA,1,dog\n0,2,bird\n0,0,\n")
        words = [
            "knn",
            "train.csv",
            "test.csv",
            "-k",
            2,
            "--label-column",
            "kind",
            "--drop-missing",
        ]
        report = self.report(
            *words, "--indices", "i.npy", "--distances", "d.npy", "--predictions", "p.csv"
        )
        self.assertEqual((report["correct"], report["accuracy"], report["dims"]), (1, 0.5, 2))
        self.assertIn({"label": "bird", "predicted": "=cat", "count": 1}, report["confusion"])
        self.assertEqual(read_npy(self.folder / "i.npy"), [[3, 4], [-1, -1], [1, 0], [0, 1]])
        distances = read_npy(self.folder / "d.npy")
        self.assertEqual(distances[0], [1, 2])
        self.assertTrue(math.isnan(distances[1][0]))
        self.assertEqual(self.read("p.csv"), "dog\n\n'=cat\n'=cat\n")

    def test_drop_missing_skips_rows_with_no_label(self):
        self.write("a.csv", "x,kind\n0,NA\n1,a\nNA,b\n2,\n4,a\n")
        words = ["--label-column", "kind", "--drop-missing", "--indices", "i.txt"]
        self.assertEqual(self.report("knn", "a.csv", "-k", 1, *words)["correct"], 2)
        self.assertEqual(self.read("i.txt").split(), ["-1", "4", "-1", "-1", "1"])

    def test_numeric_labels_tie_as_numbers(self):
        self.write("train.npy", npy([0, 10, 2, 9], (2, 2)))
        self.write("test.txt", "1\n")
        words = ["knn", "train.npy", "test.txt", "-k", 2, "--label-column", 2]
        self.assertNotIn("accuracy", self.report(*words, "--predictions", "p.npy"))
        self.assertEqual(read_npy(self.folder / "p.npy"), [9])

    def test_against_itself_by_cosine(self):
        self.write("a.txt", "1 0\n0 2\n50 1\n")
        self.run_command("knn", "a.txt", "-k", 1, "--metric", "cosine", "--indices", "i.ivecs")
        self.assertEqual(
            struct.unpack("6i", (self.folder / "i.ivecs").read_bytes()), (1, 2, 1, 2, 1, 0)
        )

    def test_bad_input(self):
        self.write("a.txt", "1 0\n0 2\n5 1\n")
        self.refuses("knn", "a.txt", "-k", 3, saying="other rows is only 2")
        self.refuses(
            "knn", "a.txt", self.write("b.txt", "1 2 3\n"), "-k", 1, saying="has 3 columns"
        )
        bad = self.write("q.npy", npy([0, 0, 1, math.inf], (2, 2)))
        self.refuses("knn", "a.txt", bad, "-k", 1, saying="q.npy row 1")
        self.refuses(
            "knn", "a.txt", "-k", 1, "--predictions", "p.txt", saying="--label-column", status=2
        )
        blank = self.write("c.csv", "x,kind\n1,a\n2,\n")
        self.refuses("knn", blank, "-k", 1, "--label-column", "kind", saying="line 3 has no label")


class Outliers(CommandTest):
    def test_shows_the_line_and_the_values(self):
        self.write("a.csv", "# readings\nx,y\n0,0\n,1\n0,1\n\n1,0\n40,31\n")
        words = ["outliers", "a.csv", "-k", 2, "--top", 1, "--drop-missing"]
        expected = {"row": 4, "score": 50, "line": 8, "values": [40, 31]}
        self.assertEqual(self.report(*words, "--output", "o.csv")["outliers"], [expected])
        self.assertEqual(self.read("o.csv"), "row,score\n4,50\n")
        mean = self.report(*words, "--score", "mean")["outliers"][0]["score"]
        self.assertAlmostEqual(mean, (50 + math.hypot(39, 31)) / 2, places=5)
        self.assertRegex(self.run_command(*words), r"4 +8 +50 +40 +31")

    def test_a_sweep_checks_its_bytes(self):
        config = {"command": "outliers", "input": {"generate": {"rows": 500, "dims": 3}}}
        config |= {"options": {"k": 3}, "sweep": {"kernel": ["auto", "plain"]}, "repeats": 1}
        report = self.report("sweep", self.write("c.json", json.dumps(config)), "--out", "out")
        self.assertEqual([row["same_bytes"] for row in report["results"]], [True, True])
