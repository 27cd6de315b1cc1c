"""The table reader: a file gives the clean file's numbers, or an error that names the cause."""

import gzip
import random
import struct

from harness import CommandTest, npy, read_npy

CLEAN = [[1.5, -2, 30], [4, 5.25, 600], [7, 8, -0.125]]
FLAT = [value for row in CLEAN for value in row]
BODY = "1.5,-2,30\n4,5.25,600\n7,8,-0.125\n"
CSV = "a,b,c\n" + BODY


class TableTest(CommandTest):
    def table(self, content, *flags, name="data", rows=3):
        """The first rows as the reader sees them: the centroids of no iterations."""
        path = "-" if name == "-" else self.write(name, content)
        words = ["-k", rows, "--init", "first", "--iterations", 0, "--centroids", "out.npy"]
        self.last = self.report(
            "kmeans", path, *words, *flags, stdin=content if name == "-" else b""
        )
        return read_npy(self.folder / "out.npy")

    def refused(self, content, saying, *flags, name="data"):
        self.refuses("kmeans", self.write(name, content), "-k", 1, *flags, saying=saying)


class Spellings(TableTest):
    def test_with_a_header(self):
        spellings = {
            "commas": CSV,
            "semicolons": CSV.replace(",", ";"),
            "decimal commas": CSV.replace(",", ";").replace(".", ","),
            "decimal commas and tabs": CSV.replace(",", "\t").replace(".", ","),
            "bars": CSV.replace(",", "|"),
            "runs of spaces": " " + CSV.replace(",", "  \t ").replace("\n", " \n "),
            "padding": CSV.replace(",", " , "),
            "quotes": '"' + CSV.replace(",", '","').replace("\n", '"\n"')[:-1],
            "CRLF and a byte-order mark": "\ufeff" + CSV.replace("\n", "\r\n"),
            "CR": CSV.replace("\n", "\r"),
            "no last newline": CSV[:-1],
            "blank rows": "\n" + CSV.replace("\n", "\n\n,,\n  \n"),
            "a title": "Sales for 2024\n\n" + CSV,
            "a padded title": "Sales,,\n" + CSV,
            "a title over spaces": "Sales for 2024\n" + CSV.replace(",", " "),
            "Excel's hint": "sep=;\n" + CSV.replace(",", ";"),
            "comments": '# by "me\n#1,2,3\n' + CSV + "# the end\n",
            "NumPy's header": "# a b c\n" + BODY.replace(",", " "),
            "units": "a,b,c\ncm,kg,s\n" + BODY,
            "final delimiters": CSV.replace("\n", ",\n"),
            "final delimiters on data": "a,b,c\n" + BODY.replace("\n", ",\n"),
            "R's row names": '"a" "b" "c"\n"x" 1.5 -2 30\n"y" 4 5.25 600\n"z" 7 8 -0.125\n',
            "text": 'a,n,b,c\n1.5,"x,\ny",-2,30\n4,5" nail,5.25,600\n7,1 2 3 Elm St,8,-0.125\n',
            "signs and exponents": "a,b,c\n+1.5,-2.,3E1\n4e0,525e-2,0600\n7,8,-.125\n",
            "gzip": gzip.compress(CSV[:9].encode()) + gzip.compress(CSV[9:].encode()),
        }
        for spelling, content in spellings.items():
            with self.subTest(spelling):
                self.assertEqual(self.table(content), CLEAN)
                self.assertEqual((self.last["rows"], self.last["columns"]), (3, ["a", "b", "c"]))

    def test_every_length_of_number_is_rounded_rightly(self):
        draw = random.Random(1)

        def spelling():
            whole, part = ("".join(draw.choices("01599", k=draw.randrange(11))) for _ in range(2))
            number = (whole or "0") + draw.choice(
                ["", ".", "." + part, "." + part, "." + part + "e-2"]
            )
            return draw.choice(["", "-"]) + number

        rows = [[spelling() for _ in range(40)] for _ in range(200)]
        for delimiter in ", ":
            content = "".join(delimiter.join(row) + "\n" for row in rows)
            found = self.table(content, "--precision", "f64", rows=200)
            self.assertEqual(found, [list(map(float, row)) for row in rows])

    def test_without_one(self):
        for content in (BODY, BODY.replace(",", " "), BODY.replace(",", ";").replace(".", ",")):
            self.assertEqual(self.table(content, name="data.bin"), CLEAN)
        self.assertEqual(self.table(gzip.compress(BODY.encode()), name="-"), CLEAN)
        self.assertEqual(self.table("x,1.5\ny,2\nz,3\n"), [[1.5], [2], [3]])

    def test_pandas_with_no_names(self):
        self.assertEqual(self.table("0,1,2\n" + BODY * 7), CLEAN)
        self.assertEqual(self.table("2,0,1\n" + BODY * 7), CLEAN)
        self.assertEqual(self.table("0,1,2\n" + "4,5,6\n" * 21, rows=1), [[0, 1, 2]])
        self.assertIn("Use --header if it numbers the columns", self.stderr)

    def test_names_that_are_numbers_read_back(self):
        self.table("2019,2020,2021\n" + BODY, "--header", "--annotate", "all.csv")
        self.run_command(
            "kmeans", "data", "--header", "-k", 3, "--init", "first", "--centroids", "c.csv"
        )
        self.assertEqual(self.table(self.read("c.csv")), CLEAN)
        self.assertEqual(self.last["columns"], ["2019", "2020", "2021"])

    def test_rows_that_start_with_a_hash(self):
        rows = "#f00,1\n#0f0,2\n"
        for content in ("c,x\n" + rows + "red,3\n", rows + "red,3\n", rows + "#00f,3\n"):
            self.assertEqual(self.table(content), [[1], [2], [3]])
        self.assertEqual(self.table("#9,9,9\n" + BODY), CLEAN)

    def test_a_row_of_empty_cells_is_pointed_out(self):
        self.table("a,b\n1,2\n,\n3,4\n", rows=2)
        self.assertIn("line 3 has only empty cells", self.stderr)
        self.table("a,b\n1,2\n3,4\n,\n", rows=2)
        self.assertEqual(self.stderr, "")

    def test_shards_may_be_empty_and_have_comments_of_their_own(self):
        files = {"a.csv": "x,y\n", "b.txt": "# raw data\n1 2\n", "c.txt": "# new batch\n3 4\n"}
        files |= {"d.npy": npy([], (0, 2)), "e.txt": ""}
        paths = [self.write(*file) for file in files.items()]
        self.assertEqual(self.report("kmeans", *paths, "-k", 1)["inertia"], 4)
        self.refuses("kmeans", "b.txt", self.write("f", "x\ny\n"), "-k", 1, saying="f has no rows")

    def test_a_long_file_keeps_its_order_and_its_line_numbers(self):
        lines = [f'{i % 997},"line\n{i}",{i}.5\n' for i in range(60000)]
        content = "a,text,b\n" + "".join(lines)
        self.table(content, "--columns", "a,b", "--annotate", "out.csv", rows=1)
        self.assertEqual(self.read("out.csv").splitlines()[-2:], ['179,"line', '59999",59999.5,0'])
        self.refused(content + "1,x,oops\n", 'line 120002, column "b": "oops"')
        self.refused(content + '1,"x,2\n', "line 120002 has a quote that is never closed")

    def test_workers_that_start_inside_a_quoted_field(self):
        field = '"' + "7,7,7\n" * 50000 + '"'
        content = "a,text,b\n" + "1,x,2\n" * 4 + f"3,{field},4\n" * 5 + ",,\n5,x,6\n"
        self.assertEqual(self.table(content, rows=10), [[1, 2]] * 4 + [[3, 4]] * 5 + [[5, 6]])
        self.assertIn("line 250011 has only empty cells", self.stderr)


class Columns(TableTest):
    def test_lists(self):
        content = 'a,"b,c",d-e,2020\n1,2,3,4\n'
        for flags, expected in [
            (["--columns", "2020,1"], [4, 1]),
            (["--columns", "b,c,d-e"], [2, 3]),
            (["--columns", "2-"], [2, 3, 4]),
            (["--columns", "a-d-e", "--ignore", "2"], [1, 3]),
        ]:
            self.assertEqual(self.table(content, "--header", *flags, rows=1), [expected])
        self.refused(CSV, 'no column "z". Its columns are "a", "b", "c"', "--columns", "z")
        self.refused(CSV, "no columns are left", "--ignore", "1-3")

    def test_text_is_left_out_with_a_notice(self):
        self.table("name,x,empty\nann,1,\nbob,2,\n7,3,\n")
        self.assertEqual(self.last["columns"], ["x"])
        self.assertIn('left out column "name" (text)', self.stderr)
        self.assertIn('left out column "empty" (no values)', self.stderr)

    def test_a_column_is_judged_by_the_whole_file(self):
        content = "x,y\n" + "1,\n" * 300 + "2,5\n3,6\n"
        self.assertEqual(self.table(content, "--drop-missing", rows=2), [[2, 5], [3, 6]])
        self.refused("x,y\n" + "1,tbd\n" * 300 + "2,5\n" * 400, 'line 2, column "y": "tbd"')

    def test_row_ids(self):
        def numbered(count):
            return "".join(f"{i + 5},{i * i % 7},{i + 100}\n" for i in range(count))

        for content, flags, columns in [
            (numbered(20), [], [2]),
            (numbered(19), [], [1, 2, 3]),
            (numbered(20), ["--columns", "1,2"], [1, 2]),
            (numbered(20), ["--ignore", "2,3"], [1]),
            (numbered(30) + "0,0,0\n", [], [1, 2, 3]),
            (",x,y\n" + numbered(20), [], ["x"]),
        ]:
            self.table(content, *flags)
            self.assertEqual(self.last["columns"], columns)
        self.table(",x,y\n3,1,2\n0,2,4\n1,3,3\n")
        self.assertIn("column 1 has no name", self.stderr)
        self.table("".join(f"{i},{i % 3},{i % 5}\n" for i in range(20)), "--model", "m.json")
        moved = "".join(f"{i % 3},{i % 5},{i}\n" for i in range(20))
        self.run_command("predict", "m.json", self.write("moved", moved))
        self.assertIn("column 3 counts up as a row id does", self.stderr)
        self.table("x,userId,valid\n1,907,1\n2,15,2\n2,33,3\n")
        self.assertEqual(self.stderr.count("looks like an id"), 1)
        self.assertIn('"userId" looks like an id', self.stderr)

    def test_a_row_of_totals_is_pointed_out(self):
        rows = "item,a,b\n" + "".join(f"x,{i}.5,{-i}\n" for i in range(5))
        self.table(rows + "Summe,12.5,-10\n")
        self.assertIn("line 7 is the sum of the rows above it", self.stderr)
        for content in (rows + "x,12.5,-11\n", "0,0\n" * 6):
            self.table(content)
            self.assertNotIn("sum of the rows", self.stderr)

    def test_precision(self):
        for content, precision in [
            ("0.1\n0.2\n0.3\n", "f32"),
            ("16777216\n16777217\n16777218\n", "f64"),
            ("0\n16777217\n1\n", "f32"),
            (npy([2**24, 2**24 + 1, 2**24], (3,), "<i8"), "f64"),
            (npy([1, 2, 3], (3,), "<f8"), "f64"),
            (npy([1, 2, 3], (3,), "<f2"), "f32"),
        ]:
            self.table(content)
            self.assertEqual(self.last["precision"], precision)

    def test_a_dominant_column_is_pointed_out(self):
        self.table(CSV)
        self.assertRegex(self.stderr, 'column "c" has about 99% .* --standardize')
        self.table(CSV, "--standardize")
        self.assertEqual(self.stderr, "")


class Refusals(TableTest):
    def test_text(self):
        for content, cause in [
            ("", "is empty"),
            ("a,b\n", "no rows of numbers"),
            ("a,b\nx,y\n", "no rows of numbers"),
            (CSV + "1,n/a,2\n", 'line 5, column "b": "n/a" is not a number. Use --drop-missing'),
            (CSV + "1,,2\n", 'line 5, column "b": an empty cell'),
            (CSV + "1,inf,2\n", "is not a finite number"),
            (CSV + "1,2O,2\n", 'line 5, column "b": "2O" is not a number'),
            ("1,oops,3\n" + BODY, 'line 1, column 2: "oops" is not a number'),
            ("x\noops\n1\n2\n", 'line 2, column "x": "oops"'),
            ("land,2019,2020\nx,1,2\ny,3,4\n", "Use --header"),
            ("2019,2020,2021\n" + BODY, "may list years"),
            (",10,20\nx,1,2\ny,3,4\n", "an empty cell above text"),
            ("a,b\n#DIV/0!,1\n2,3\n4,5\n", 'line 2, column "a": "#DIV/0!"'),
            ("name,score\nbob,absent\nal,3\njo,5\n", 'line 2, column "score": "absent"'),
            ("1,234\n12,050\n", "12,050 may be one number"),
            ("x,y\n1,2\n3\n", "line 3 has 1 field"),
            (CSV + "1,--2,2\n", '"--2" is not a number'),
            (CSV + "1,2\n", "line 5 has 2 fields, but the table has 3"),
            ("1,2\n" + BODY, "line 1 has 2 fields"),
            (CSV + "1,2,3,4\n", "line 5 has 4 fields"),
            (CSV + '1,"2,3\n', "line 5 has a quote that is never closed"),
            ('a,b\n1,"1,234"\n2,"5,678"\n', '"1,234" is ambiguous'),
            ("a;b\n1;1,234\n2;5\n", '"1,234" is ambiguous'),
            ("a;b\n1,5;1.234\n2;5\n", "Use one decimal mark"),
            *(
                (f"{cell},1\n2,3\n4,5\n", f'line 1, column 1: "{cell}"')
                for cell in ("#DIV/0!", "#NAME?", "#WERT!")
            ),
            ("price\n1,5\n2,25\n", "one name above two columns"),
            ("1" * (65 << 20), "longer than the limit of 64 MiB"),
            ("1," * (1 << 20) + "1\n", "more columns than the limit"),
            (gzip.compress(CSV.encode())[:-12], "damaged or cut short"),
            (CSV.encode("utf-16"), "UTF-16"),
            (b"PAR1\0\0", "Parquet"),
            (b"PK\3\4", "Excel"),
            ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
            (b"\1\0\2\0", "not UTF-8 text"),
        ]:
            with self.subTest(cause):
                self.refused(content, cause)
        self.refuses("kmeans", "absent", "-k", 1, saying="cannot read absent: No such file")
        self.refuses("predict", ".", "data", saying="Is a directory")

    def test_a_nul_byte_is_named_with_its_line(self):
        long = "a,b,c\n" + BODY * 1000
        comment = "# " + "x" * 5000 + "\n"
        for case, (content, line) in {
            "in the header": ("a,\0b,c\n" + BODY, 1),
            "near the top": (CSV + "1,2\0,3\n", 5),
            "between CRs": ((CSV + "1,2\0,3\n").replace("\n", "\r"), 5),
            "in a number": (long + "1,2\0,3\n", 3002),
            "in a quoted field's second line": (long + '1,"2\n\0",3\n', 3003),
            "in place of a delimiter": (long + "1,2\0003\n" + BODY, 3002),
            "as padding": (long + "\0" * 512, 3002),
            "beyond the longest line": (long + "\0" * (65 << 20), 3002),
            "in a first row": (comment + "1,2\0,3\n" + BODY, 2),
            "in every row": (comment + "1\0\n2\0\n", 2),
            "compressed": (gzip.compress((long + "1,2\0,3\n").encode()), 3002),
        }.items():
            with self.subTest(case):
                self.refused(content, f"data line {line} has a NUL byte")
                self.assertIn("Remove it", self.stderr)

    def test_a_nul_byte_that_does_no_harm_hides_no_other_fault(self):
        notes = "a,note\n" + "1.5,x\n" * 1000
        self.assertEqual(self.table(notes + "2,\0\n", rows=1001)[-1], [2])
        self.refused(notes + "oops,\0\n", 'line 1002, column "a": "oops" is not a number')
        self.refused("x" * 5000 + ",b\0\n1,2\n3,4\n5,?\n", 'column "b ": "?" is not a number')

    def test_the_options_that_errors_suggest_work(self):
        self.assertEqual(self.table("a;b\n1;1,250\n", "--decimal", ",", rows=1), [[1, 1.25]])
        self.assertEqual(self.table("p\n1,5\n", "--delimiter", ";", rows=1), [[1.5]])
        self.assertEqual(self.table("land,2019,2020\nx,1,2\n", "--header", rows=1), [[1, 2]])


class Binary(TableTest):
    def test_every_npy_type_and_order(self):
        whole = [[1, 0, 100], [4, 5, 6], [7, 127, 9]]
        for kind in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"):
            rows = CLEAN if kind[0] == "f" else whole
            by_row = [value for row in rows for value in row]
            by_column = [value for column in zip(*rows, strict=True) for value in column]
            self.assertEqual(self.table(npy(by_row, (3, 3), "<" + kind)), rows)
            self.assertEqual(self.table(npy(by_column, (3, 3), ">" + kind, fortran=True)), rows)
        self.assertEqual(
            self.table(npy([2**-24, -65504, 0], (3,), "<f2")), [[2**-24], [-65504], [0]]
        )

    def test_the_vector_formats(self):
        rows = [[1, 2], [3, 4], [5, 6]]
        for extension, code in {"fvecs": "f", "ivecs": "i", "bvecs": "B"}.items():
            content = b"".join(struct.pack(f"<i2{code}", 2, *row) for row in rows)
            self.assertEqual(self.table(content, name=f"a.{extension}"), rows)
            self.refused(
                content[:-1], "row 2 (counting from 0) is cut short", name=f"a.{extension}"
            )
        for extension, code in {"fbin": "f", "u8bin": "B", "i8bin": "b", "bin": "f"}.items():
            content = struct.pack(f"<2i6{code}", 3, 2, *range(1, 7))
            self.assertEqual(self.table(gzip.compress(content), name=f"a.{extension}.gz"), rows)

    def test_nan_is_a_missing_value(self):
        content = npy([float("nan"), 0, 0, *FLAT], (4, 3))
        self.assertEqual(self.table(content, "--drop-missing"), CLEAN)

    def test_damage(self):
        for content, cause in [
            (npy(FLAT, (3, 3))[:-1], "cut short"),
            (npy(FLAT, (3, 3))[:20], "cut short in its header"),
            (npy(FLAT, (2**62, 4)), "cut short"),
            (npy(FLAT, (2, 3)), "too long"),
            (npy(FLAT, (1, 2**40)), "the limit is"),
            (npy(FLAT, (1, 3, 3)), "3 dimensions"),
            (npy([], (0, 3)), "no values"),
            (npy(FLAT, (3, 3), "<c8"), "not real numbers"),
            (npy(FLAT, (3, 3)).replace(b"shape", b"shoop"), "damaged"),
        ]:
            self.refused(content, cause)
