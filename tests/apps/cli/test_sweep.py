"""`coexec sweep`."""

import csv
import json
import time

from harness import DEVICE, ROOT, CommandTest

CONFIG = {
    "command": "kmeans",
    "input": {"generate": {"rows": 8000, "dims": 4}},
    "options": {"k": 3, "init": "first", "iterations": 3, "chunk": 160, "device": "none"},
    "sweep": {"split": [0, 50, 100, "queue", "auto"], "rows": [1600, 8000]},
    "repeats": 2,
}


class Sweep(CommandTest):
    def words(self, config):
        return ["sweep", self.write("config.json", json.dumps(config)), "--out", "out"]

    def rows(self):
        return list(csv.DictReader(self.read("out/results.csv").splitlines()))

    def test_a_grid_with_a_flag_that_overrides_an_option(self):
        report = self.report(*self.words(CONFIG | {"title": "<script>"}), "--device", DEVICE)
        self.assertEqual(report, json.loads(self.read("out/results.json")))
        self.assertTrue(report["complete"])
        rows = self.rows()
        self.assertEqual([float(row["device_share"]) for row in rows[:6]], [0, 0, 50, 50, 100, 100])
        self.assertEqual({(row["runs"], row["same_bytes"]) for row in rows}, {("2", "true")})
        self.assertEqual((len(rows), len({row["inertia"] for row in rows})), (10, 2))
        page = self.read("out/report.html")
        for plot in ("Time against r", "r by pass", "Efficiency", "Time saved"):
            self.assertIn(plot, page)
        self.assertNotIn("<script", page)

    def test_the_page_names_its_job_and_data_and_marks_the_noise(self):
        self.write(
            "sales.csv", "x,y,w\n" + "".join(f"{i % 7},{i % 5},{i % 3}\n" for i in range(900))
        )
        config = {"command": "kmeans", "input": "sales.csv", "repeats": 9}
        config["options"] = {"k": 3, "weights": "w"}
        config["sweep"] = {"iterations": [2, 2, 2, 2, 5000]}
        rows = self.report(*self.words(config), "--standardize")["results"]
        page = self.read("out/report.html")
        self.assertIn("kmeans with k 3, weights w; from the command line, --standardize", page)
        self.assertIn("sales.csv: 900 rows of 2 columns", page)
        fastest = min(rows, key=lambda row: row["pass_seconds"])
        for row in rows:
            overlap = row is not fastest and row["pass_seconds_min"] <= fastest["pass_seconds_max"]
            self.assertEqual(row["within_noise"], overlap)
            self.assertAlmostEqual(row["slowdown"], row["pass_seconds"] / fastest["pass_seconds"])
        self.assertEqual(page.count("<td>≈ +"), sum(row["within_noise"] for row in rows))
        self.run_command(*self.words(config | {"repeats": 1}))
        self.assertIn("no difference can be told from noise", self.read("out/report.html"))

    def test_paths_are_relative_to_the_config_and_text_stays_text(self):
        (self.folder / "in").mkdir()
        self.write("in/a.csv", "=x,y\n1,2\n3,5\n")
        config = {"command": "kmeans", "input": "a.csv", "options": {"k": 1}}
        config["sweep"] = {"columns": ["=x", "y"], "standardize": [False]}
        self.run_command("sweep", self.write("in/c.json", json.dumps(config)), "--out", "out")
        found = [(row["columns"], float(row["inertia"])) for row in self.rows()]
        self.assertEqual(found, [("'=x", 2), ("y", 4.5)])

    def test_a_bad_config_names_what_is_wrong(self):
        for change, cause in [
            ({"repeets": 1}, '"repeets"'),
            ({"options": {"k": 3, "itrations": 1}}, '"itrations"'),
            ({"options": {"k": 3, "labels": "x"}}, '"labels" is an output'),
            ({"sweep": {"spilt": [0]}}, '"spilt"'),
            ({"sweep": {"split": [0, 200]}}, '--split: "200"'),
            ({"sweep": {"split": 5}}, "a list of values"),
            ({"input": {"generate": {"rows": 5, "dim": 3}}}, '"dim"'),
            ({"repeats": 0}, '"repeats": "0" is not'),
            ({"input": "a.csv\0b"}, r'"a.csv\u0000b" has a NUL'),
            ({"options": {"k\0": 3}}, r'"k\u0000" has a NUL'),
        ]:
            with self.subTest(cause):
                self.refuses(*self.words(CONFIG | change), saying=cause)
        self.refuses("sweep", self.write("c.json", "{"), "--out", "out", saying="parse error")

    def test_a_count_that_underflows_is_zero(self):
        config = CONFIG | {"sweep": {}, "warmups": "1e-5000"}
        self.assertTrue(self.report(*self.words(config))["complete"])

    def test_a_killed_sweep_keeps_its_finished_rows(self):
        with self.start(*self.words(CONFIG | {"sweep": {"iterations": [1, 10**12]}})) as process:
            while process.poll() is None and not (self.folder / "out/report.html").exists():
                time.sleep(0.01)
            process.kill()
        self.assertEqual([row["iterations"] for row in self.rows()], ["1"])
        self.assertFalse(json.loads(self.read("out/results.json"))["complete"])

    def test_the_shipped_configs_are_valid(self):
        configs = list((ROOT / "configs").glob("*.json"))
        self.assertTrue(configs)
        for config in configs:
            # The device is looked for only once the whole config has been accepted.
            words = ["sweep", config, "--out", "out", "--device", "absent"]
            self.refuses(*words, saying='there is no device "absent"')
