"""Kinds of text that readers misread: each gives the right numbers, or an error with the remedy."""

import json
import random
import struct

from harness import npy, read_npy
from test_tables import TableTest

_draw = random.Random(1)
ROWS = [[round(_draw.gauss(6 * (i // 15), 1), 3) for _ in range(3)] for i in range(30)]


def lines(pattern, rows=ROWS):
    """`pattern` has a row's values as {0}, {1} and {2}, its number as {i} and a class as {kind}."""
    return [pattern.format(*row, i=i, kind="pq"[i % 2]) + "\n" for i, row in enumerate(rows)]


def text(pattern, rows=ROWS):
    return "".join(lines(pattern, rows))


def replaced(pattern, firsts, delimiter):
    """With other first cells in some rows."""
    cells = [line.split(delimiter, 1) for line in lines(pattern)]
    return "".join(firsts.get(i, first) + delimiter + rest for i, (first, rest) in enumerate(cells))


class Kind(TableTest):
    def reads(self, content, *flags, expected=ROWS, columns=None, saying=None):
        with self.subTest(content[:70], flags=flags):
            found = self.table(content, "--precision", "f64", *flags, rows=len(expected))
            self.assertEqual((self.last["rows"], found), (len(expected), expected))
            if columns:
                self.assertEqual(self.last["columns"], columns)
            if saying:
                self.assertIn(saying, self.stderr)

    def refused(self, content, saying, *flags, name="data"):
        with self.subTest(content[:70], flags=flags):
            super().refused(content, saying, *flags, name=name)


class NumbersForNames(Kind):
    def test_an_axis_is_never_taken_for_a_row(self):
        for content in [
            "sample,400.5,410.5,420.5\n" + text("s{i},{0},{1},{2}"),
            "400.12,402.31,404.7\n" + text("{0},{1},{2}"),
            "4000 3998 3996\n" + text("{0} {1} {2}"),
            "1,2,3\n" + text("{0},{1},{2}"),
            "id,6,12,18\n" + text("{i},{0},{1},{2}"),
        ]:
            self.refused(content, "Use --header")
            self.reads(content, "--header")
        self.refused("sample,400,500\n" + text("s{i},{0},{1}"), "Use --header")

    def test_numbers_from_zero_are_names(self):
        names = ["0", "1", "2"]
        self.reads(
            "0,1,2,label\n" + text("{0},{1},{2},{kind}"), columns=names, saying="as a header"
        )
        self.reads(",0,1,2,label\n" + text("{i},{0},{1},{2},{kind}"), columns=names)
        self.reads("0,1,2,label\n" + text("{0},{1},{2},1"), "--ignore", "label", columns=names)
        counts = [[(7 * row + hour * hour) % 31 for hour in range(24)] for row in range(30)]
        content = "".join(",".join(map(str, row)) + "\n" for row in [range(24), *counts])
        self.reads(content, expected=counts, columns=[str(hour) for hour in range(24)])

    def test_an_odd_first_row_stays_a_row(self):
        for first in ([500.5, -300.25, 800.5], [100, 100, 100]):
            self.reads(text("{0},{1},{2}", [first, *ROWS]), expected=[first, *ROWS])
        self.reads("0.00,1.0,2.0\n" + text("{0},{1},{2}"), expected=[[0, 1, 2], *ROWS])
        numbered = "0,3,6,9\n" + "".join(
            f"{i},{a},{b},{c}\n" for i, (a, b, c) in enumerate(ROWS, 1)
        )
        self.reads(numbered, expected=[[3, 6, 9], *ROWS])
        self.table("gene,40,40,60\n" + text("g{i},{0},{1},{2}"))
        self.assertIn("Use --header if it names", self.stderr)
        few = [[1, 2, 3], *ROWS[:3]]
        self.reads(text("{0},{1},{2}", few), expected=few, saying="Use --header if it names")

    def test_ordinary_first_rows_raise_no_doubt(self):
        draw = random.Random(2)
        for _ in range(40):
            digits, count = draw.choice([None, 1, 3]), draw.choice([5, 12, 40, 300])
            rows = [[round(draw.gauss(0, 9), digits) for _ in range(3)] for _ in range(count)]
            self.table(text("{0},{1},{2}", rows))
            self.assertEqual(self.last["rows"], count)

    def test_a_models_names_settle_it(self):
        header = "400,410,420\n"
        self.table(header + text("{0},{1},{2}"), "--header", "--model", "m.json")
        report = self.report("predict", "m.json", self.write("new", header + "1,2,3\n"))
        self.assertEqual(report["rows"], 1)

    def test_percentiles_are_names(self):
        content = "name,25%,50%,75%\n" + text("n{i},{0},{1},{2}")
        self.reads(content, columns=["25%", "50%", "75%"])


class Hashes(Kind):
    def test_a_line_with_a_rows_shape_is_a_row(self):
        for row in (0, 9, 29):
            self.reads(replaced("w{i} {0} {1} {2}", {row: "#"}, " "), saying=f"line {row + 1} ")
            for first in ("#", "# of rooms", "#1"):
                body = replaced("w{i},{0},{1},{2}", {row: first}, ",")
                self.reads(body)
                self.reads("# made by hand\nname,a,b,c\n" + body, columns=["a", "b", "c"])
        self.reads(replaced('w{i},"{0}",{1},{2},"red, blue"', {9: "# 2 pencil"}, ","))
        self.reads("order,a,b,c\n" + text("# {i},{0},{1},{2}"))
        self.reads("#,a,b,c\n" + text("{i},{0},{1},{2}"), columns=["a", "b", "c"])

    def test_other_lines_are_comments(self):
        body = lines("w{i},{0},{1},{2}")
        for comment in ("# the second batch\n", "# a, b, c, d\n", "#\n", '# by "me\n'):
            self.reads("".join([comment, *body[:9], comment, *body[9:], comment]))
        self.reads("# id,400,500,600\n" + "".join(body), saying="line 1 would be a row")
        self.reads("".join(body) + "# made on days 1, 2, 3, 4\n", saying="line 31 would be a row")
        self.reads("# seed,1,2,3\nname,a,b,c\n" + "".join(body))

    def test_a_row_that_is_commented_out_is_pointed_out(self):
        body = lines("{0},{1},{2}")
        for at in (0, 9, 30):
            content = "".join([*body[:at], "# 7,8,9\n", *body[at:]])
            self.reads(content, saying=f"line {at + 1} would be a row without its #")

    def test_the_flag_makes_every_one_a_comment(self):
        content = replaced("w{i},{0},{1},{2}", {0: "#w", 9: "# w"}, ",") + "#end\n"
        self.refused(content, "Use --comments")
        self.reads(content, "--comments", expected=ROWS[1:9] + ROWS[10:])


class Quotes(Kind):
    def test_stray_ones_are_text(self):
        for delimiter in ",\t ":
            pattern = delimiter.join(["w{i}", "{0}", "{1}", "{2}"])
            for firsts in ({0: '"'}, {29: '"'}, {4: '"', 14: '"'}, {4: '"w', 14: '12"'}):
                self.reads(replaced(pattern, firsts, delimiter), saying="is a row as it stands")
        self.reads(replaced("w{i},{0},{1},{2}", {4: '"w', 14: '"a, b"'}, ","))

    def test_far_down_and_across_workers(self):
        rows = [f"w{i} {i % 7}.5 {i % 5}.25\n" for i in range(90000)]
        for at in (5000, 5001, 40000, 80000, 89000):
            rows[at] = '"' + rows[at][rows[at].index(" ") :]
        self.table("".join(rows), "--annotate", "out.tsv")
        self.assertEqual(self.last["rows"], 90000)
        self.assertEqual(self.read("out.tsv").splitlines()[5001][:-2], '""""\t2.5\t0.25')

    def test_those_within_a_field_make_no_header(self):
        self.reads(replaced("w,{0},{1},{2}", {0: '"a ""b"" c ""d"'}, ","))

    def test_a_field_may_still_span_lines(self):
        notes = lines("{0},{1},{2},n")
        notes[20] = notes[20].replace("n", '"two\nlines"', 1)
        self.reads("".join(notes))
        self.assertNotIn("quote", self.stderr)
        addresses = "a,t\n" + text('{0},"81 Main St\n58761, Town"')
        self.reads(addresses, expected=[row[:1] for row in ROWS], saying="Use --no-quotes")

    def test_where_quotes_are_in_use_no_row_is_merged_in_silence(self):
        start = 'name,a,b,c\n"x, y",1,2,3\n' + "w,4,5,6\n" * 250
        self.table(start + '"w,7,8,9\nw,7,8,9\n12",7,8,9\n')
        self.assertIn("line 253 has a quote that joins the lines down to 255", self.stderr)
        self.refused(start + '"w,7,8,9\nw,7,8,9\n"z",7,8,9\n', "rows down to line 255")

    def test_the_flags(self):
        content = replaced("w{i},{0},{1},{2}", {4: '"w', 14: '12"'}, ",")
        self.reads(content, "--quotes", expected=ROWS[:4] + ROWS[14:])
        content = text("w,{0},{1},{2},x").replace("w", '"w', 1).replace("x", 'x"', 1)
        self.refused("n,a,b,c,m\n" + content, "Use --no-quotes")
        self.reads("n,a,b,c,m\n" + content, "--no-quotes")


class Brackets(Kind):
    def test_around_rows(self):
        for pattern in (
            "[{0},{1},{2}]",
            "({0}, {1}, {2})",
            "[ {0}  {1} {2} ]",
            "{{{0};{1};{2}}},",
            "('it\\'s, (w{i}', {0}, {1}, {2})",
            '[{0}, {1}, {2}, "{kind}"]',
            "(1.0,[{0},{1},{2}])",
            "tensor([{0}, {1}, {2}])",
        ):
            self.reads(text(pattern))
        self.reads("x,y,z\n" + text("[{0},{1},{2}]"), columns=["x", "y", "z"])
        self.reads(text("[{0}]"), expected=[row[:1] for row in ROWS])
        self.reads(text("({0},{1})"), expected=[row[:2] for row in ROWS])

    def test_around_the_table_too(self):
        inner = ",\n ".join(map(str, ROWS))
        for content in (f"[{inner}]", f"[\n{inner}\n]\n", f"array([{inner}], dtype=float32)\n"):
            self.reads(content)
        self.reads(f"[{inner}]".replace(",", ""))

    def test_what_is_not_a_table_of_rows(self):
        self.refused(json.dumps(ROWS), "put each on its own line")
        self.refused("".join(json.dumps({"v": 2 * row}) + "\n" for row in ROWS), "is JSON")
        self.refused(json.dumps(ROWS[:2]), "put each on its own line")
        self.refused("{'a': 6.4, 'b': 4.3}\n" * 3, "is JSON")
        self.refused("[[1.5 2.5\n  3.5]\n [4.5 5.5\n  6.5]]\n", "run over several lines")
        self.refused("[[1 2]\n [3 4]\n ...\n [5 6]]\n", 'line 3: "..." stands for values')
        self.refused("[1,2,3]\n[4,5]\n[6,7,8]\n", "line 2 has 2 fields")
        self.refused(text('"[{0}","{1}","{2}]"'), "is a part of a list")
        self.refused("x\n(1.5)\n2.5\n3.5\n", '"(1.5)" is not a number')


class Vectors(Kind):
    NAMES = ("v[0]", "v[1]", "v[2]")
    CSV = "text,n,v\n" + text('t{i},5,"[{0}, {1}, {2}]"')

    def test_one_in_a_cell_is_the_data(self):
        self.reads(self.CSV, columns=list(self.NAMES), saying='left out columns "text", "n"')
        for header, pattern in [
            ("text,v", 't{i},"[ {0} {1}\n {2}]"'),
            ("text,n,v", "t{i},5,[{0}, {1}, {2}]"),
            ("text,v", "t{i},{0} {1} {2}"),
            ("text,n,v", 't{i},5,"array([{0}, {1}, {2}], dtype=float32)"'),
            ("text\tn\tv", "t{i}\t5\t{{{0},{1},{2}}}"),
            ("text;v", "t{i};{0},{1},{2}"),
            ("v", '"[{0}, {1}, {2}]"'),
        ]:
            self.reads(header + "\n" + text(pattern), columns=list(self.NAMES))
        for pattern in ("w{i} [{0}, {1}, {2}]", 'w{i},"{0} {1} {2}"', "{0} {1} {2};"):
            self.reads(text(pattern))

    def test_columns_may_be_chosen(self):
        self.reads(self.CSV, "--columns", "v,n", expected=[[*row, 5] for row in ROWS])
        self.reads(self.CSV, "--ignore", "v", expected=[[5]] * 30)

    def test_pairs_and_tags_are_not(self):
        for cell in ('"(40.7, -74.0)"', '"[1, 2, 3]"', "10 51 57.5", '"7.5, 8, 8.5"'):
            self.reads("a,b,c,d\n" + text("{0},{1},{2}," + cell), saying='"d" (lists of numbers')
        uneven = text('{0},{1},{2},"[1.5, 2, 3]"').replace(", 3]", "]", 9)
        self.reads("a,b,c,d\n" + uneven, saying='"d" (lists of numbers')

    def test_bad_ones(self):
        self.refused(self.CSV + 't,5,"[1.5, 2]"\n', 'line 32, column "v": its list has 2 values')
        self.refused(self.CSV + 't,5,"[1, x, 2]"\n', 'line 32, column "v[1]": "x"')
        self.refused("n,v\n" + text("5,[{0} {1} ... {2}]"), '"..." stands for values')
        self.refused("u,v\n" + text("[{0} {1} {2}],[{2} {1} {0}]"), "several columns of vectors")
        self.reads(self.CSV + "t,5,\nt,5,[]\n", "--drop-missing", saying="left out 2 of 32 rows")

    def test_models_shards_and_outputs(self):
        flat = self.write("flat.npy", npy([x for row in ROWS for x in row], (30, 3)))
        files = [self.write("a.csv", self.CSV), self.write("b.csv", self.CSV.replace(",v", ",w"))]
        for fitted in (flat, files[0]):
            outputs = ["--model", "m.json", "--labels", "fit.npy"]
            self.run_command("kmeans", fitted, "-k", 3, *outputs)
            for new in (flat, *files):
                self.run_command("predict", "m.json", new, "--labels", "new.npy")
                self.assertEqual(*(read_npy(self.folder / n) for n in ("fit.npy", "new.npy")))
        report = self.report("kmeans", "a.csv", "a.csv", "-k", 1, "--annotate", "out.csv")
        self.assertEqual((report["rows"], report["dims"]), (60, 3))
        self.assertEqual(self.read("out.csv").splitlines()[1], self.CSV.splitlines()[1] + ",0")


class Numbers(Kind):
    def column(self, cells, values, *flags):
        content = "name;x\n" + "".join(f"n;{cell}\n" for cell in cells)
        self.reads(content, *flags, expected=[[value] for value in values])

    def test_spellings(self):
        self.column(["1.5D+03", "-2.5d-1", "1D+2", "3.D0"], [1500, -0.25, 100, 3])
        self.column(["\u22121,5", "\u20132", "2,5e\u22121"], [-1.5, -2, 0.25])
        self.column(["7%", "-12.3 %", "0.07%"], [0.07, -0.123, 0.0007])
        self.column(["$5", "-$6.5", "$-7", "($8.25)", "$ (9)", "4"], [5, -6.5, -7, -8.25, -9, 4])
        self.column(["$5", "$ -"], [5, 0])
        self.reads(
            "$5.82,$6.86\n4.5,5.5\n6.5,7.5\n", expected=[[5.82, 6.86], [4.5, 5.5], [6.5, 7.5]]
        )
        for sign in ("€", "£", "¥", "₹", "R$", "kr"):
            self.column([f"{sign}1,5", f"2,5{sign}", f"-3\xa0{sign}"], [1.5, 2.5, -3])

    def test_thousands_that_show_themselves(self):
        self.column(["1,234.5", "2,000", "1,234,567", "9"], [1234.5, 2000, 1234567, 9])
        self.column(["1.234,5", "2.000", "1.234.567", "9"], [1234.5, 2000, 1234567, 9])
        self.column(["1'234.5", "2\u202f000", "3 000", "12,34,567"], [1234.5, 2000, 3000, 1234567])
        self.column(["$1,200", "$950"], [1200, 950])
        self.column(["1.200 €", "9,50 €"], [1200, 9.5])
        self.reads("spend\n$1,000.50\n$2,181.25\n", expected=[[1000.5], [2181.25]])

    def test_thousands_that_do_not(self):
        for delimiter, repeats in {";": 1, "\t": 1, ",": 4}.items():
            content = ("land;cases\n" + "a;2.155\nb;987\nc;12.040\n" * repeats).replace(
                ";", delimiter
            )
            self.refused(content, "Use --decimal")
            self.reads(content, "--decimal", ",", expected=[[2155], [987], [12040]] * repeats)
            self.reads(content, "--decimal", ".", expected=[[2.155], [987], [12.04]] * repeats)
        self.column(["1,234", "5"], [1234, 5], "--decimal", ".")
        for price in ("1.250 €", "414.000₫", "R$ 5,263"):
            self.refused(f"x;y\n{price};1\n{price};2\n", "Use --decimal")
        self.refused("phone;y\n612 345 678;1\n699 000 111;2\n", "--ignore")

    def test_a_separator_within_a_number_is_no_delimiter(self):
        self.reads("$41,915 $82,251\n$11,420 $98,966\n", expected=[[41915, 82251], [11420, 98966]])
        self.reads("24 142\t5\n987\t6\n", expected=[[24142, 5], [987, 6]])
        self.refused("48,68%\n46,65%\n", "may be one number or several")
        self.reads("48,68%\n46,65%\n", "--delimiter", ",", expected=[[48, 0.68], [46, 0.65]])
        amounts = "Montant\n96 363,29\n6 580,67\n"
        self.refused(amounts, "may be one number or several")
        for flags in (["--delimiter", "tab"], ["--decimal", ","]):
            self.reads(amounts, *flags, expected=[[96363.29], [6580.67]])

    def test_three_decimals_are_usually_decimals(self):
        self.column(["2.155", "12.040"], [2.155, 12.04])
        self.column(["2.155", "987", "0.125"], [2.155, 987, 0.125])
        self.column(["2.155", "1987"], [2.155, 1987])
        self.reads("1\t2.177\n" * 20 + "5\t-1\n", expected=[[1, 2.177]] * 20 + [[5, -1]])
        self.reads("1.125,7\n2,8\n", expected=[[1.125, 7], [2, 8]])

    def test_a_later_shard_follows_the_first(self):
        files = self.write("a.csv", "x;y\n1.000,5;1\n"), self.write("b.csv", "x;y\n2.000;1\n")
        self.run_command("kmeans", *files, "-k", 1, "--centroids", "c.npy")
        self.assertEqual(read_npy(self.folder / "c.npy"), [[1500.25, 1]])

    def test_units_must_agree(self):
        self.refused("x\n$5\n$6\n€7\n", '"€7" has another unit than "$5" on line 2')
        self.refused("x\n5%\n6%\n7\n", "is a percentage, but other numbers in the column are not")

    def test_codes_stay_text(self):
        offers = {row: "free gift" if row % 3 == 0 else "50%" for row in range(30)}
        self.reads(
            "offer,a,b,c\n" + replaced("w,{0},{1},{2}", offers, ","), saying='"offer" (text)'
        )
        self.reads("dice,unit,a,b,c\n" + text("2D6,5kg,{0},{1},{2}"), columns=["a", "b", "c"])


class Spaces(Kind):
    def test_the_header_decides(self):
        for header in ("phone,a,b,c", "phone number,a,b,c"):
            for phone in ("+44 20 7946 000{i}", "555 123{i}", "12 Elm St 4"):
                self.reads(header + "\n" + text(phone + ",{0},{1},{2}"))
        self.reads("phone number,n\n555 1234,1\n555 1235,5\n", expected=[[1], [5]])
        self.refused(
            "phone,n\n" + "+44 20 7946 0000,1\n" * 5 + "+44 20 7946 0001\n", "line 7 has 1"
        )

    def test_with_none_two_readings_may_remain(self):
        phones = "+44 20 7946 0000,1\n+44 20 7946 0001,5\n"
        self.reads(phones + "+1 555 0002,6\n", expected=[[1], [5], [6]])
        self.refused(phones, "Use --delimiter")
        self.reads(phones, "--delimiter", ",", expected=[[1], [5]])
        self.refused(text("w{i},{0} {1} {2}"), "Use --delimiter")
        self.reads(text("{0} {1} {2}").replace(".", ","))
        self.reads(text("{0},\t{1},\t{2}"))
        self.reads("a b\tc\n" + text("{0} {1}\t{2}"))


class Formats(Kind):
    ARFF = (
        "% by someone, 1988, 2, 3\n@RELATION 'the rows'\n\n@attribute 'a b' REAL\n"
        "@attribute b\tnumeric\n% c next\n@attribute c integer\n@attribute class{0,1}\n"
        "@attribute note string\n@data\n"
    )

    def test_word2vec(self):
        firsts = dict(enumerate(["</s>", ",", '"', "#", "2000", "nan", "''", '"', "%", "["]))
        body = replaced("w{i} {0} {1} {2} ", firsts, " ")
        self.reads("30 3\n" + body, saying="took line 1 as the counts")
        self.reads("999994 3\n" + body, saying="counts 999994 rows, but there are 30")
        self.reads("30 3\n" + text("{i}7 {0} {1} {2}"), saying="left out column 1")
        self.reads("30 3\n" + text("{0} {1} {2}"))
        self.refused("31 3\n" + text("{0} {1} {2}"), "line 1 counts 31 rows, but there are 30")

    def test_arff(self):
        body = text("{0},{1}, {2},1,'it\\'s, \"so'\n% a comment,1,2,3,4")
        self.reads(self.ARFF + body, columns=["a b", "b", "c"], saying='left out column "class"')
        self.reads(self.ARFF + text("{0},{1},{2},1,'5%',{{2}} % weighted, twice"))
        self.reads(self.ARFF + body + "1,?,2,0,x\n", "--drop-missing")
        self.reads(self.ARFF + body, "--columns", "class", expected=[[1]] * 30)
        self.refused(self.ARFF + body + "1,x,2,0,x\n", 'line 71, column "b"')
        self.refused(self.ARFF + "1,2\n", "declares 5 columns, but its rows have 2")
        self.refused(self.ARFF + "{0 1.5, 2 3}\n", "sparse ARFF")
        self.refused(self.ARFF, "no rows after @data")

    def test_sparse_formats_are_named(self):
        self.refused(text("1 1:{0} 2:{1} 7:{2}") + "-1\n", "LIBSVM")
        for pattern in ("0 0:37 1:62", "0 3:1", "1,2 5:{0} 2:1"):
            self.refused(text(pattern), "LIBSVM")
        self.refused(text("2 qid:4 3:1 9:{0} # doc"), "LIBSVM")
        self.refused(
            "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", "Matrix Market"
        )
        self.reads(text("{0} 10:30 1:45.5"), expected=[row[:1] for row in ROWS])

    def test_counts_of_64_bits(self):
        content = struct.pack("<2q6f", 3, 2, *range(6))
        self.assertEqual(self.table(content, name="a.fbin"), [[0, 1], [2, 3], [4, 5]])
        self.refused(content[:-1], "cut short", name="a.fbin")


class Suspects(Kind):
    def test_rounding_noise_is_not_magnified(self):
        for low, high in [
            ("0.29999999999999993", "0.30000000000000004"),
            ("0.3", "0.300000000000001"),
            ("1e20", "1.0000000000000002e20"),
        ]:
            rows = "".join(f"{row[0]},{(low, high)[i % 2]}\n" for i, row in enumerate(ROWS))
            fit = ["-k", 2, "--standardize", "--n-init", 10, "--labels", "l.npy"]
            self.run_command("kmeans", self.write("a.csv", "a,rate\n" + rows), *fit)
            labels = read_npy(self.folder / "l.npy")
            self.assertEqual(labels, [labels[0]] * 15 + [1 - labels[0]] * 15)
            self.assertIn('took column "rate" as constant', self.stderr)

    def test_a_small_true_spread_is(self):
        for low, high in [(1700000000000, 1700000000001), (16777214, 16777215), (1e-12, 2e-12)]:
            data = self.write("a.csv", f"x\n{low}\n{high}\n")
            self.assertAlmostEqual(
                self.report("kmeans", data, "-k", 1, "--standardize")["inertia"], 2
            )

    def test_a_result_that_was_annotated(self):
        data = self.write("a.csv", "a,b,c\n" + text("{0},{1},{2}"))
        self.run_command("kmeans", data, "-k", 2, "--annotate", "once.csv")
        self.run_command("kmeans", "once.csv", "-k", 2, "--annotate", "twice.csv")
        self.assertIn('"cluster" looks like a result that --annotate wrote', self.stderr)
        self.run_command(
            "outliers", "twice.csv", "-k", 2, "--ignore", "cluster", "--annotate", "thrice.csv"
        )
        self.assertIn("--ignore cluster_new", self.stderr)
        self.run_command("kmeans", "thrice.csv", "-k", 2, "--drop-missing")
        self.assertIn("--ignore outlier,score", self.stderr)
        self.run_command("kmeans", "once.csv", "-k", 2, "--columns", "a,cluster")
        self.assertNotIn("--annotate", self.stderr)

    def test_a_blank_line_in_a_single_column(self):
        self.reads("x\n1\n\n2\n", expected=[[1], [2]], saying="line 3 has only empty cells")
