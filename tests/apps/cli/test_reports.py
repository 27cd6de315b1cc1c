"""What an analyst is told: the page, the choice of k, and predict's summary."""

import html
import json
import random
import re
import statistics

from harness import CommandTest, npy, read_npy


def customers():
    """Three groups of 40: the first spends, the second is old and lives in the north."""
    draw = random.Random(3)
    return [
        {
            "name": f"c{row}",
            "spend": round(draw.gauss(9000 if row < 40 else 2000, 300), 2),
            "age": round(draw.gauss(70 if 40 <= row < 80 else 30, 3)),
            "region": "north" if 40 <= row < 80 else draw.choice(["south", "=east"]),
            "visits": row % 3,
        }
        for row in range(120)
    ]


def sheet(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [rows[0], *map(dict.values, rows)])


def table_after(page, heading):
    body = page.split(f">{heading}</h", 1)[1].split("</table>")[0]
    rows = [re.findall(r"<t[hd][^>]*>(.*?)</t", line) for line in body.split("<tr>")[1:]]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[1:]}


class Customers(CommandTest):
    FIT = ("kmeans", "a.csv", "-k", 3, "--standardize", "--ignore", "visits", "--n-init", 3)

    def setUp(self):
        super().setUp()
        self.rows = customers()
        self.write("a.csv", sheet(self.rows))

    def page(self, *words):
        self.run_command(*words, "--report", "r.html", "--labels", "l.npy")
        self.labels = read_npy(self.folder / "l.npy")
        return html.unescape(self.read("r.html"))


class Page(Customers):
    def test_it_says_what_was_read(self):
        self.rows[4]["age"] = self.rows[99]["spend"] = "NA"
        self.write("a.csv", sheet(self.rows))
        page = self.page(*self.FIT, "--drop-missing")
        self.assertIn("118 rows in 3 clusters, by 2 standardised columns", page)
        self.assertIn("2 of 120, for missing values: line 6, line 101.", page)
        self.assertIn('<dt>Columns left out</dt><dd>"name", "region", "visits".', page)
        self.assertIn('left out columns "name", "region" (text)', page)
        self.assertNotRegex(re.sub("<svg.*?</svg>", "", page), r"\.\d{4}")
        self.assertEqual(table_after(page, "region")[str(self.labels[40])]["north"], "100%")
        plain = self.page("kmeans", self.write("b", "1\n2\n5\n"), "-k", 2)
        self.assertNotIn("standardised", plain)
        self.assertIn("<dt>Rows dropped</dt><dd>None.", plain)

    def test_clusters_stand_against_the_overall_mean(self):
        for flags in ([], ["--metric", "cosine"], ["--weights", "visits"]):
            means = table_after(
                self.page(*self.FIT, *flags), "Each cluster against the overall mean"
            )
            for name, line in means.items():
                own = [
                    r
                    for r, c in zip(self.rows, self.labels, strict=True)
                    if name in ("all", str(c))
                ]
                weights = [row["visits"] if "visits" in flags else 1 for row in own]
                spend, age = (
                    statistics.fmean([r[key] for r in own], weights) for key in ("spend", "age")
                )
                self.assertEqual((line["spend"], line["age"]), (f"{spend:,.0f}", f"{age:.1f}"))
            self.assertEqual(len(means), 4)

    def test_a_line_says_what_sets_each_apart(self):
        page = self.page(*self.FIT)
        lines = dict(re.findall(r"<dt>Cluster (\d) \(33%\)</dt><dd>(.*)</dd>", page))
        self.assertRegex(
            lines[str(self.labels[0])], r"^high spend \(\d,\d{3} against 4,\d{3}\); low age"
        )
        self.assertRegex(
            lines[str(self.labels[40])], r"^high age .* region is mostly north \(100% against 33%\)"
        )
        self.assertNotIn("visits", "".join(lines.values()))
        self.assertIn("No column sets it apart", self.page("kmeans", "a.csv", "-k", 1))

    def test_text_columns_are_profiled(self):
        page = self.page(*self.FIT)
        regions = table_after(page, "region")
        south = sum(row["region"] == "south" for row in self.rows[:40])
        self.assertEqual(regions[str(self.labels[0])]["south"], f"{south / 40:.0%}")
        self.assertEqual(regions["all"]["north"], "33%")
        self.assertIn('Too varied to profile: "name".', page)

    def test_weights_count_throughout(self):
        rows = ["0,a,1\n", "1,b,99\n", "10,a,1\n", "11,a,1\n", "9999,c,0\n"]
        data = self.write("w.csv", "x,kind,n\n" + "".join(20 * rows))
        page = self.page(
            "kmeans", data, "-k", 2, "--weights", "n", "--init", self.write("c", "0\n10\n")
        )
        self.assertEqual([table_after(page, "kind")[c]["b"] for c in "01"], ["99%", "0%"])
        self.assertIn("high x (10.50 against 1.18)", page)
        self.assertNotIn("<h3>n</h3>", page)

    def test_odd_shapes(self):
        draw = random.Random(1)
        wide = npy([draw.gauss(0, 1) for _ in range(200 * 40)], (200, 40))
        page = self.page("kmeans", self.write("w.npy", wide), "-k", 60)
        self.assertIn("The first 50 of the 60 clusters", page)
        self.assertIn("Of the 40 columns, these 30 differ most", page)
        for content, flags in [
            ("1,1,1\n" * 3, ["-k", "1..2"]),
            ("5,6,7\n", ["-k", 1]),
            ("1e-150,1e150,0\n2e-150,3e150,1\n4e-150,2e150,1\n", ["-k", 2, "--precision", "f64"]),
            ("1e30,1,1\n1,1e30,1\n", ["-k", 2, "--metric", "cosine", "--precision", "f32"]),
        ]:
            page = self.page("kmeans", self.write("odd", content), *flags)
            self.assertNotRegex(page, r"\b(nan|inf)\b")


class ChoosingK(CommandTest):
    def choose(self, rows, ks, *flags):
        data = self.write("a.npy", npy([x for row in rows for x in row], (len(rows), len(rows[0]))))
        self.last = self.report("kmeans", data, "-k", ks, "--report", "r.html", *flags)
        for caution in self.last["cautions"]:
            self.assertIn(caution, html.unescape(self.read("r.html")))
        return " ".join(self.last["cautions"])

    def blobs(self, rows):
        draw = random.Random(1)
        return [[draw.gauss(20 * (row % 4 == j), 1) for j in range(4)] for row in range(rows)]

    def test_clear_clusters_raise_no_doubt(self):
        for rows in (200, 5000):
            self.assertEqual(self.choose(self.blobs(rows), "2..7"), "")
            stability = self.last["candidates"][2]["stability"]
            self.assertEqual(
                (self.last["k"], stability["picked"], stability["agreement"]), (4, 5, 1)
            )
            self.assertLess(self.last["candidates"][5]["stability"]["agreement"], 0.95)

    def test_nor_do_faint_ones_in_many_columns_or_a_few_far_rows(self):
        draw = random.Random(1)
        faint = [[draw.gauss(7 * (row % 4 == j), 1) for j in range(100)] for row in range(400)]
        self.assertEqual(self.choose(faint, "2..6", "--n-init", 5), "")
        self.assertLess(self.last["candidates"][2]["silhouette"], 0.25)
        far = [[draw.gauss(500 * (row == 0), 1), draw.gauss(0, 1)] for row in range(1000)]
        self.assertNotIn("no clear structure", self.choose(far, "2..4"))

    def test_a_start_that_takes_no_seed_is_not_blamed_on_it(self):
        self.assertNotIn("seed", self.choose(self.blobs(200), "2..7", "--init", "first"))

    def test_the_ends_of_the_range(self):
        self.assertIn("end of the range, so a larger", self.choose(self.blobs(200), "2..4"))
        self.assertIn("end of the range, so a smaller", self.choose(self.blobs(200), "4..6"))

    def test_no_structure_in_any_number_of_columns(self):
        draw = random.Random(1)
        for dims in (1, 2, 3, 20):
            for value in (draw.random, lambda: draw.gauss(0, 1)):
                rows = [[value() for _ in range(dims)] for _ in range(600)]
                self.assertIn("no clear structure", self.choose(rows, "2..8"), dims)
        stretched = [[draw.gauss(0, 9), draw.gauss(0, 1)] for _ in range(600)]
        self.assertIn("no clear structure", self.choose(stretched, "2..8"))

    def test_the_other_starts_are_those_of_the_next_seeds(self):
        draw = random.Random(2)
        rows = [[draw.random(), draw.random()] for _ in range(150)]
        runs = []
        for seed in reversed(range(5)):
            cautions = self.choose(rows, "3..12", "--seed", seed, "--precision", "f64")
            runs.append(self.last)
        picks = sorted(run["k"] for run in runs)
        self.assertIn(f"changes with the seed: 5 starts pick k = {str(picks)[1:-1]}.", cautions)
        for at, candidate in enumerate(self.last["candidates"]):
            scores = [run["candidates"][at]["silhouette"] for run in runs]
            found = candidate["stability"]
            self.assertEqual(
                (found["silhouette_min"], found["silhouette_max"]), (min(scores), max(scores))
            )
        self.assertIn("changes with the seed", self.run_command("kmeans", "a.npy", "-k", "3..12"))


class Predict(Customers):
    def setUp(self):
        super().setUp()
        self.fit = self.report(*self.FIT, "--model", "m.json", "--labels", "l.npy")
        self.rich = read_npy(self.folder / "l.npy")[0]

    def test_the_new_rows_are_told_from_the_model(self):
        new = self.write("new.csv", "spend,age\n9100,31\n9300,33\n")
        report = self.report("predict", "m.json", new)
        self.assertEqual(
            [mean is None for mean in report["means"]], [c != self.rich for c in range(3)]
        )
        for found, expected in zip(report["means"][self.rich], (9200, 32), strict=True):
            self.assertAlmostEqual(found, expected, delta=0.01)
        ours, theirs = self.run_command("predict", "m.json", new).split("The model's centroids")
        self.assertRegex(ours, rf"new rows' sizes and means:\n(.*\n)* +{self.rich} +2 +9200 +32\n")
        self.assertNotIn("9200", theirs)
        self.assertEqual(self.stderr, "")

    def test_rows_that_lie_far_are_warned_of(self):
        report = self.report("predict", "m.json", "a.csv")
        self.assertEqual(report["rms_distance"], (self.fit["inertia"] / 120) ** 0.5)
        self.assertEqual(
            (report["training_rms_distance"], self.stderr), (report["rms_distance"], "")
        )
        self.write("cents.csv", sheet([row | {"spend": 100 * row["spend"]} for row in self.rows]))
        self.run_command("predict", "m.json", "cents.csv")
        self.assertIn("much farther from their centroids than the training rows", self.stderr)

        model = json.loads(self.read("m.json"))
        del model["rms_distance"]
        report = self.report("predict", self.write("old.json", json.dumps(model)), "cents.csv")
        self.assertEqual((report["training_rms_distance"], self.stderr), (None, ""))

    def test_the_training_distance_is_by_weight(self):
        fit = self.report(*self.FIT, "--weights", "visits", "--model", "m.json")
        self.assertEqual(
            json.loads(self.read("m.json"))["rms_distance"], (fit["inertia"] / 120) ** 0.5
        )


class Flags(Customers):
    def result(self, *words):
        report = self.report("kmeans", *words, "-k", 3, "--centroids", "c.npy")
        return report["columns"], report["inertia"], read_npy(self.folder / "c.npy")

    def test_weights_in_a_column(self):
        file = self.write("w.txt", "".join(f"{row['visits']}\n" for row in self.rows))
        expected = self.result("a.csv", "--ignore", "visits", "--weights", file)
        shards = (
            self.write("1.csv", sheet(self.rows[:50])),
            self.write("2.csv", sheet(self.rows[50:])),
        )
        for inputs, column in [(["a.csv"], "visits"), (["a.csv"], 5), (shards, "visits")]:
            self.assertEqual(self.result(*inputs, "--weights", column), expected)
        values = [row[key] for row in self.rows for key in ("spend", "visits", "age")]
        array = self.write("a.npy", npy(values, (120, 3)))
        self.assertEqual(self.result(array, "--weights", 2), ([1, 3], *expected[1:]))
        piped = self.report(
            "kmeans", "-", "-k", 3, "--weights", "visits", stdin=sheet(self.rows).encode()
        )
        self.assertEqual(piped["inertia"], expected[1])

    def test_bad_weights_in_a_column(self):
        fit = ["kmeans", "a.csv", "-k", 3, "--weights"]
        self.refuses(*fit, "absent", saying="--weights absent is neither a file nor a column")
        self.refuses(*fit, "region", saying='line 2, column "region"')
        self.write("whole.csv", sheet(self.rows[1:9] + self.rows[10:]))
        self.rows[9]["visits"] = -1
        self.write("a.csv", sheet(self.rows))
        self.refuses(*fit, "visits", saying="a.csv line 11: the weight -1")
        self.rows[9]["visits"] = self.rows[0]["age"] = ""
        self.write("a.csv", sheet(self.rows[1:]))
        self.refuses(*fit, "visits", saying="or skip them with --drop-missing")
        self.write("a.csv", sheet(self.rows))
        flags = ["--weights", "visits", "--drop-missing", "--labels", "l.npy"]
        self.assertEqual(self.result("whole.csv", *flags), self.result("a.csv", *flags))
        labels = read_npy(self.folder / "l.npy")
        self.assertEqual([row for row, label in enumerate(labels) if label < 0], [0, 9])

    def test_a_model_to_start_from(self):
        self.run_command(*self.FIT, "--model", "m.json", "--centroids", "fit.npy")
        fitted = read_npy(self.folder / "fit.npy")
        start = ["--init", "m.json", "--iterations", 0]
        self.assertEqual(
            self.result("a.csv", *start, "--standardize", "--columns", "2,3")[2], fitted
        )
        self.write("few.csv", sheet(self.rows[20:]))
        for flags in (["--standardize"], []):
            found = self.result("few.csv", *start, "--columns", "age,spend", *flags)[2]
            for (age, spend), expected in zip(found, fitted, strict=True):
                self.assertAlmostEqual(spend, expected[0], delta=0.01)
                self.assertAlmostEqual(age, expected[1], delta=0.001)
        self.assertIn("m.json was fitted with --standardize, and this fit is not", self.stderr)
        self.refuses("kmeans", "a.csv", "-k", 3, *start, saying='m.json has no column "visits"')
        self.refuses(*self.FIT, *start, "-k", 4, saying="so -k must be 3")

    def test_the_guard_against_formulas(self):
        count = sum(row["region"] == "=east" for row in self.rows)
        self.run_command(*self.FIT, "--annotate", "out.csv")
        self.assertEqual(self.read("out.csv").count(",'=east,"), count)
        self.assertRegex(self.stderr, f"{count} of the cells would run .* --no-formula-guard")
        self.run_command(*self.FIT, "--annotate", "out.csv", "--no-formula-guard")
        lines = [line.rsplit(",", 1)[0] for line in self.read("out.csv").splitlines()]
        self.assertEqual(lines, self.read("a.csv").splitlines())
        self.assertNotIn("formula", self.stderr)
