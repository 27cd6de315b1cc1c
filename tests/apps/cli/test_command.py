"""The command line: flags, outputs, models and signals."""

import json
import math
import os
import resource
import signal
import subprocess
import time

from harness import DEVICE, ROOT, CommandTest, npy, read_npy

POINTS = "x,y\n0,7\n1,7\n10,7\n11,7\n"


class Usage(CommandTest):
    def test_help_has_examples_and_version_a_number(self):
        for command in ([], ["kmeans"], ["predict"], ["sweep"], ["generate"], ["devices"]):
            self.assertIn("Example", self.run_command(*command, "--help"))
        self.assertRegex(self.run_command("--version"), r"^coexec \d+\.\d+\.\d+\n$")

    def test_bad_usage_exits_with_2(self):
        self.refuses(saying="choose a command", status=2)
        self.refuses("kmeans", "a.csv", saying="-k is required", status=2)
        for flag, value in [
            ("-k", "0"),
            ("-k", "-3"),
            ("-k", "5..2"),
            ("--split", "101"),
            ("--tol", "nan"),
            ("--threads", "1.5"),
            ("--threads", "nan"),
            ("--seed", "-1"),
            ("--seed", 2**64),
            ("--labels", ""),
            ("--device-memory", "1X"),
            ("--host-memory", "M"),
            ("--init", "kmeans+"),
            ("--metric", "manhattan"),
        ]:
            self.refuses("kmeans", "a.csv", "-k", 2, flag, value, saying=flag, status=2)

    def test_a_bad_value_says_what_is_wanted_unless_a_later_one_overrides_it(self):
        fit = ["kmeans", self.write("a.csv", POINTS), "-k", 2]
        for flag, bad, good, wanted in [
            ("--threads", "0", "1", "a whole number from 1"),
            ("--metric", "x", "euclidean", "one of euclidean|cosine"),
            ("--host-memory", "5x", "1G", "a size such as"),
            ("--split", "all", "0", "auto, queue, or a share"),
        ]:
            self.refuses(*fit, flag, good, flag, bad, saying=f'"{bad}" is not {wanted}', status=2)
            self.run_command(*fit, flag, bad, flag, good)

    def test_numbers_are_read_as_people_write_them(self):
        fit = ["kmeans", self.write("a.csv", POINTS), "-k", "2e0", "--checkpoint", "c.json"]
        # Read as a long double first, this tolerance would be rounded twice, and wrongly.
        tolerance = "1.0000000000000001110223024625156541"
        flags = ["--max-iter", "010", "--n-init", "1e1", "--seed", 2**64 - 1, "--tol", tolerance]
        self.run_command(*fit, *flags, "--host-memory", "1.5GiB", "--device-memory", "512m")
        found = json.loads(self.read("c.json"))["checkpoint"]["fingerprint"]
        read = [found[key] for key in ("k", "max-iter", "n-init", "seed", "tol")]
        self.assertEqual(read, [2, 10, 10, 2**64 - 1, float(tolerance)])


class Devices(CommandTest):
    def test_verbose_tells_of_devices_builds_kernels_and_the_split(self):
        fit = ["kmeans", self.write("a.csv", POINTS), "-k", 2, "--init", "first"]
        self.run_command(*fit)
        self.assertNotIn("info:", self.stderr)
        self.run_command(*fit, "-v")
        self.assertRegex(self.stderr, "no device is opened until(.|\\n)*the CPU labels rows")
        self.assertNotIn("debug:", self.stderr)
        self.run_command(*fit, "-v", "-k", 600, status=1)
        self.assertIn("no device is opened", self.stderr)
        self.run_command(*fit, "-vv", "--device", DEVICE, "--split", 100)
        for news in ("opened", "built the program", "runs assign through", "100% on", "debug:"):
            self.assertIn(news, self.stderr)

    def test_a_large_input_opens_devices_before_it_is_read(self):
        damaged = self.write("a.npy", b"\x93NUMPY\x01\x00\x02\x00{}")
        for size, opens in ((1 << 10, False), (4 << 30, True)):
            os.truncate(self.folder / damaged, size)
            for job in (["kmeans", "-k", 100], ["knn", "-k", 5], ["outliers", "-k", 5], ["sort"]):
                with self.subTest(job=job[0], size=size):
                    self.refuses(*job, damaged, "--threads", 1, "-v", saying="damaged")
                    self.assertEqual("looking for devices" in self.stderr, opens)

    def test_with_no_platform_the_cpu_does_it_all(self):
        data = self.write("a.csv", POINTS)
        (self.folder / "vendors").mkdir()
        self.environment["OCL_ICD_VENDORS"] = str(self.folder / "vendors")
        self.environment.pop("OCL_ICD_FILENAMES", None)
        self.assertEqual(self.report("devices"), {"devices": []})
        for split in ("auto", "queue", 0):
            report = self.report("kmeans", data, "-k", 2, "--split", split)
            self.assertEqual((report["inertia"], report["devices"]), (1, []))
        self.refuses("kmeans", data, "-k", 2, "--device", 0, saying="Install the OpenCL driver")
        self.refuses("kmeans", data, "-k", 2, "--split", 50, saying="Install the OpenCL driver")

    def test_the_report_and_trace_show_who_worked(self):
        self.run_command("generate", "--rows", 20000, "--dims", 4, "--output", "a.npy")
        fit = ["kmeans", "a.npy", "-k", 3, "--init", "first", "--iterations", 2, "--chunk", 800]
        report = self.report(*fit, "--device", DEVICE, "--split", 40, "--trace", "trace.json")
        self.assertEqual({entry["device_share"] for entry in report["passes"]}, {40})
        self.assertEqual(list(report["seconds"]), ["load", "run", "write", "startup", "serial"])
        self.assertTrue(0 < report["seconds"]["serial"] <= report["seconds"]["run"])
        events = json.loads(self.read("trace.json"))["traceEvents"]
        names = {event["args"]["name"] for event in events if event["name"] == "process_name"}
        self.assertEqual(names, {"Passes", "CPU", *report["devices"]})
        rows = sum(event["args"].get("count", 0) for event in events if event["name"] == "assign")
        self.assertEqual(rows, 3 * 20000)


class Results(CommandTest):
    def centroids(self, *words):
        self.run_command("kmeans", *words, "--centroids", "c.npy")
        return sorted(read_npy(self.folder / "c.npy"))

    def test_digits_that_float32_loses(self):
        data = self.write("t.txt", "1700000000\n1700000001\n1700000010\n1700000011\n")
        self.assertEqual(self.centroids(data, "-k", 2), [[1700000000.5], [1700000010.5]])
        self.assertIn("1700000010.5", self.run_command("kmeans", data, "-k", 2))

    def test_a_flat_array(self):
        data = self.write("a.npy", npy([0, 1, 10, 11], (4,)))
        self.assertEqual(self.centroids(data, "-k", 2), [[0.5], [10.5]])

    def test_a_constant_column_standardised(self):
        low, high = self.centroids(self.write("a.csv", POINTS), "-k", 2, "--standardize")
        for got, expected in zip(low + high, [0.5, 7, 10.5, 7], strict=True):
            self.assertAlmostEqual(got, expected, delta=1e-6)

    def test_weights_and_given_centroids_follow_dropped_rows(self):
        data = self.write("a.csv", "x\n0\nNA\n4\n")
        flags = ["--weights", self.write("w.txt", "3\n100\n1\n"), "--init", self.write("c", "9\n")]
        words = [data, "-k", 1, "--drop-missing", *flags, "--labels", "labels.txt"]
        self.assertEqual(self.centroids(*words), [[1]])
        self.assertEqual(self.read("labels.txt"), "0\n-1\n0\n")
        self.write("w.txt", "3\n100\n-1\n")
        self.refuses("kmeans", *words, saying="w.txt line 3: the weight -1")
        self.write("w.txt", "3\n1\n")
        self.refuses("kmeans", *words, saying="one weight for each of 3 rows")

    def test_zero_weights_are_named_as_the_cause_of_empty_clusters(self):
        fit = ["kmeans", self.write("a.csv", POINTS), "-k", 3, "--weights", "w.txt"]
        self.write("w.txt", "1\n0\n0\n1\n")
        self.run_command(*fit)
        self.assertIn("no rows: only 2 of the 4 rows have a weight above zero", self.stderr)
        self.write("w.txt", "0\n0\n0\n0\n")
        self.refuses(*fit, saying="all the weights are zero")

    def test_bad_values_are_named_as_the_file_has_them(self):
        data = self.write("a.npy", npy([0, 1, 2, float("nan")], (2, 2)))
        self.refuses("kmeans", data, "-k", 1, saying="row 1 (counting from 0), column 2: NaN")
        data = self.write("a.csv", "a,big\n0,0\n1,1e30\n")
        self.refuses("kmeans", data, "-k", 1, saying='column "big": its values are so far apart')
        self.refuses(
            "kmeans", data, "-k", 1, "--metric", "cosine", saying="line 2: it is all zeros"
        )

    def test_a_range_of_k_keeps_the_best_silhouette(self):
        shape = ["--rows", 600, "--dims", 20, "--blobs", 4]
        self.run_command("generate", *shape, "--output", "a.csv")
        report = self.report("kmeans", "a.csv", "-k", "1..6", "--labels", "range.txt")
        self.assertEqual([entry["k"] for entry in report["candidates"]], [1, 2, 3, 4, 5, 6])
        self.assertEqual(report["k"], 4)
        self.run_command("kmeans", "a.csv", "-k", 4, "--labels", "single.txt")
        self.assertEqual(self.read("range.txt"), self.read("single.txt"))

    def test_the_silhouette_is_the_textbooks(self):
        report = self.report("kmeans", self.write("a.csv", POINTS), "-k", "1..2")
        expected = (9.5 / 10.5 + 8.5 / 9.5) / 2
        self.assertAlmostEqual(report["candidates"][1]["silhouette"], expected)

    def test_names_stay_text(self):
        data = self.write("a.csv", b'"<b>\xe9",=1+1,note\n1,-2,@SUM(A1)\n3,4,"a,""b"""\n')
        outputs = ["--annotate", "rows.csv", "--centroids", "c.csv", "--report", "r.html"]
        report = self.report("kmeans", data, "-k", 2, "--init", "first", *outputs)
        self.assertEqual(report["columns"], ["<b>\ufffd", "=1+1"])
        self.assertEqual(
            (self.folder / "rows.csv").read_bytes(),
            b'<b>\xe9,\'=1+1,note,cluster\n1,-2,\'@SUM(A1),0\n3,4,"a,""b""",1\n',
        )
        self.assertEqual((self.folder / "c.csv").read_bytes(), b"<b>\xe9,'=1+1\n1,-2\n3,4\n")
        self.assertNotIn("<b>", self.read("r.html"))
        self.assertIn("&#60;b&#62;", self.read("r.html"))
        # What was written can be read back.
        self.assertEqual(self.report("kmeans", data, "-k", 2, "--init", "c.csv")["inertia"], 0)


class Models(CommandTest):
    def test_predict_matches_columns_by_name_and_applies_the_scaling(self):
        self.write("a.csv", "x,y\n0,0\n0,1000\n1,0\n1,1000\n")
        fit = ["kmeans", "a.csv", "-k", 4, "--init", "first", "--standardize"]
        self.run_command(*fit, "--model", "m.json")
        self.write("b.csv", "y,other,x\n900,5,0.2\n100,5,0.9\n")
        self.run_command("predict", "m.json", "b.csv", "--labels", "l.npy")
        self.assertEqual(read_npy(self.folder / "l.npy"), [1, 2])
        self.refuses("predict", "m.json", self.write("c.csv", "x,z\n1,2\n"), saying='no column "y"')
        self.refuses("predict", "m.json", self.write("d.csv", "1,2,3\n"), saying="the model has 2")

    def test_predict_repeats_the_fit(self):
        self.run_command("generate", "--rows", 3000, "--dims", 7, "--output", "a.fvecs")
        for flags in ([], ["--metric", "cosine"], ["--precision", "f64", "--columns", "5,2-3"]):
            fit = self.report("kmeans", "a.fvecs", "-k", 40, *flags, "--model", "m.json")
            again = self.report("predict", "m.json", "a.fvecs")
            self.assertEqual((again["inertia"], again["sizes"]), (fit["inertia"], fit["sizes"]))

    def test_a_version_1_file_opens_and_a_bad_one_says_why(self):
        model = {
            "format": "coexec-kmeans",
            "version": 1,
            "precision": "f32",
            "metric": "euclidean",
            "k": 2,
            "dims": 1,
            "iterations": 2,
            "inertia": 1.0,
            "file_columns": 2,
            "columns": [{"name": "x", "number": 1}],
            "standardize": {"mean": [1.0], "scale": [2.0]},
            "centroids": [[0.0], [5.0]],
        }
        data = self.write("a.csv", POINTS)
        report = self.report("predict", self.write("m.json", json.dumps(model)), data)
        self.assertEqual((report["sizes"], report["inertia"]), ([2, 2], 0.5))
        for text, cause in [
            (json.dumps(model)[:-9], "not a whole model file"),
            (json.dumps(model | {"version": 3}), "needs a newer coexec"),
            (json.dumps(model | {"centroids": [[0], [1, 2]]}), "wrong length"),
            (json.dumps(model | {"centroids": [[0], ["a"]]}), "damaged"),
            (json.dumps(model | {"centroids": [[0], [1e39]]}), "too large for its precision"),
            (json.dumps(model | {"standardize": {"mean": [0], "scale": [1e308]}}), "too large"),
            (json.dumps(model | {"file_columns": 1e30}), '"file_columns" is 1e+30, not a count'),
            (json.dumps(model | {"iterations": -1}), '"iterations" is -1, not a count'),
            (json.dumps(model | {"columns": [{"name": "x", "number": 1.5}]}), "not a count"),
        ]:
            with self.subTest(cause):
                self.refuses("predict", self.write("m.json", text), data, saying=cause)
        self.report("predict", self.write("m.json", json.dumps(model | {"iterations": 2.0})), data)

    def test_columns_that_are_named_like_a_vectors_values_are_still_columns(self):
        data = self.write("a.csv", "x[0],x[1]\n1,2\n3,6\n")
        self.run_command("kmeans", data, "-k", 1, "--centroids", "c.csv", "--model", "m.json")
        self.assertEqual(self.read("c.csv"), "x[0],x[1]\n2,4\n")
        other = self.write("b.csv", "p,q\n1,2\n")
        self.refuses("predict", "m.json", other, saying='has no column "x[0]"')

    def test_a_damaged_checkpoint_says_why(self):
        fit = ["kmeans", self.write("a.csv", POINTS), "-k", 2, "--n-init", 2]
        fit += ["--checkpoint", "c.json", "--resume"]
        self.run_command(*fit)
        model = json.loads(self.read("c.json"))
        saved = model["checkpoint"]
        far = saved["best"] | {"centroids": [0, 7, 1e30, 7]}
        for change, cause in [
            ({"centroids": [[0, 7], [1e30, 7]]}, "its centroids are too far from the rows"),
            ({"checkpoint": saved | {"best": far}}, "its centroids are too far from the rows"),
            ({"checkpoint": saved | {"start": 1.5}}, '"start" is 1.5, not a count'),
            ({"checkpoint": None}, "damaged checkpoint: cannot use at() with null"),
        ]:
            with self.subTest(change):
                self.write("c.json", json.dumps(model | change))
                self.refuses(*fit, saying=cause)

    def test_under_cosine_only_a_centroids_direction_counts(self):
        # The release's Euclidean model has centroids of many lengths.
        model = json.loads((ROOT / "tests/release/model.json").read_text()) | {"metric": "cosine"}
        self.write("m.json", json.dumps(model))
        self.run_command("generate", "--rows", 300, "--dims", 5, "--output", "a.npy")
        self.run_command("predict", "m.json", "a.npy", "--labels", "l.npy")
        scaling = list(zip(*model["standardize"].values(), strict=True))

        def label(row):
            row = [(x - mean) / scale for x, (mean, scale) in zip(row, scaling, strict=True)]
            products = [
                sum(map(float.__mul__, row, centroid)) / math.hypot(*centroid)
                for centroid in model["centroids"]
            ]
            return products.index(max(products))

        expected = [label(row) for row in read_npy(self.folder / "a.npy")]
        self.assertEqual(read_npy(self.folder / "l.npy"), expected)

    def test_a_cosine_model_keeps_its_centroids_of_no_length(self):
        data = self.write("a.csv", "x,y\n1,0\n-1,0\n")
        fit = self.report("kmeans", data, "-k", 1, "--metric", "cosine", "--model", "m.json")
        self.assertEqual(json.loads(self.read("m.json"))["centroids"], [[0, 0]])
        self.assertEqual(self.report("predict", "m.json", data)["inertia"], fit["inertia"])


class JsonLimits(CommandTest):
    def setUp(self):
        super().setUp()
        fit = ["kmeans", self.write("a.csv", POINTS), "-k", 2, "--checkpoint", "c.json"]
        self.run_command(*fit)
        model = self.read("c.json")
        config = '{"command": "knn", "input": "a.csv", "options": {"k": 1}}'
        self.readers = [
            (["predict", "c.json", "a.csv"], model),
            ([*fit, "--resume"], model),
            (["sweep", "c.json", "--out", "out"], config),
        ]

    def with_title(self, value):
        """Yields each command that reads JSON, once its file has this value on line 2."""
        for words, text in self.readers:
            self.write("c.json", '{\n"title": ' + value + "," + text[1:])
            yield words

    def test_depth(self):
        for deep in ("[" * 64 + "]" * 64, "[" * 10**6 + "]" * 10**6, '{"a":' * 10**6):
            for words in self.with_title(deep):
                with self.subTest(words[0], size=len(deep)):
                    self.refuses(*words, saying="line 2 is nested more deeply than the limit of 64")
        for fine in ("[" * 63 + "]" * 63, json.dumps('\\"' + "[" * 99), json.dumps([[]] * 99)):
            for words in self.with_title(fine):
                self.run_command(*words)

    def test_keys(self):
        for words in self.with_title(json.dumps(dict.fromkeys(range(1025)))):
            self.refuses(*words, saying="line 2 has more keys in one object than the limit of 1024")
        for words in self.with_title(json.dumps([dict.fromkeys(range(1024))] * 2)):
            self.run_command(*words)

    def test_brackets_in_another_kind_of_file_are_not_nesting(self):
        self.write("c.json", "x" + "[" * 99)
        self.refuses("predict", "c.json", "a.csv", saying="not a whole model file")


class Outputs(CommandTest):
    def names(self):
        return sorted(path.name for path in self.folder.iterdir())

    def test_a_bad_path_fails_before_the_input_is_read(self):
        fit = ["kmeans", self.write("a.csv", "not numbers"), "-k", 1]
        (self.folder / "link.csv").symlink_to("a.csv")
        self.refuses(*fit, "--labels", "no/such.txt", saying="cannot write no/such.txt")
        self.refuses(*fit, "--labels", "link.csv", saying="would replace an input")
        self.refuses(*fit, "--labels", "x.csv", "--centroids", "./x.csv", saying="two outputs")
        self.refuses(*fit, "--labels", "x.xlsx", saying="the extension must be")
        self.assertEqual(self.names(), ["a.csv", "link.csv"])

    def test_a_write_that_fails_leaves_the_old_files(self):
        self.run_command("generate", "--rows", 9000, "--dims", 2, "--output", "a.npy")
        self.write("labels.txt", "old")

        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (40000, 40000))

        outputs = ["--labels", "labels.txt", "--annotate", "rows.csv"]
        with self.start(
            "kmeans", "a.npy", "-k", 2, *outputs, preexec_fn=limit, stderr=subprocess.PIPE
        ) as process:
            self.assertIn(b"cannot write rows.csv", process.stderr.read())
        self.assertEqual(process.returncode, 1)
        self.assertEqual((self.names(), self.read("labels.txt")), (["a.npy", "labels.txt"], "old"))

    def test_an_interrupt_stops_the_run_and_leaves_nothing(self):
        self.run_command("generate", "--rows", 9000, "--dims", 2, "--output", "a.npy")
        with self.start(
            *["kmeans", "a.npy", "-k", 9, "--iterations", "1e12", "--labels", "l.txt"],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
        self.assertEqual((process.returncode, self.names()), (-signal.SIGINT, ["a.npy"]))

    def test_every_format_reads_back(self):
        inertias = set()
        for extension in ("npy", "csv", "tsv", "txt", "fvecs", "fbin", "bin"):
            self.run_command("generate", "--rows", 50, "--dims", 3, "--output", f"a.{extension}")
            inertias.add(self.report("kmeans", f"a.{extension}", "-k", 3)["inertia"])
        self.assertEqual(len(inertias), 1)
