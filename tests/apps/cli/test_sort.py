"""`coexec sort`."""

from harness import DEVICE, CommandTest, npy, read_npy


class Sort(CommandTest):
    def sorted(self, text, *flags):
        results = set()
        for sharing in ([], ["--device", DEVICE, "--split", 100]):
            outputs = ["--output", "o.txt", "--indices", "i.txt"]
            self.run_command("sort", self.write("a.txt", text), *outputs, *flags, *sharing)
            results.add(tuple(" ".join(self.read(name).split()) for name in ("o.txt", "i.txt")))
        self.assertEqual(len(results), 1)
        return results.pop()

    def test_nans_zeros_and_ties(self):
        nans = "2\n-NaN\n-3\nNaN\n-1\n"
        self.assertEqual(self.sorted(nans)[0], "-3 -1 2 -nan nan")
        self.assertEqual(self.sorted(nans, "--descending")[0], "2 -1 -3 -nan nan")
        self.assertEqual(self.sorted("0\n-0\n0\n-0\n"), ("0 -0 0 -0", "0 1 2 3"))
        self.assertEqual(self.sorted("1 2 1 2", "--descending")[1], "1 3 0 2")
        self.assertEqual(self.sorted("inf\n1\ninf\n")[1], "1 0 2")

    def test_text_keeps_every_digit(self):
        for low, high in ((-(2**63), 2**53 + 1), (2**64 - 2, 2**64 - 1), (0.1, 1000.000001)):
            self.assertEqual(self.sorted(f"{high}\n{low}\n")[0], f"{low} {high}")
        self.refuses("sort", self.write("b.txt", f"{2**64}\n1\n"), saying="do not fit 64 bits")

    def test_a_column_of_a_table(self):
        table = "name,price,count\na,3,1\nb,,2\nc,-1,3\n"
        self.assertEqual(
            self.sorted(table, "--columns", "price", "--drop-missing"), ("price -1 3", "2 0")
        )
        self.refuses("sort", "a.txt", "--drop-missing", saying="Choose one with --columns")

    def test_binary_integers_of_any_width_and_order(self):
        for kind, values in (
            (">i8", [2**62 + 1, -5, 2**62]),
            ("<u8", [2**64 - 1, 0, 2**63]),
            ("|i1", [5, -128, 0]),
            (">u2", [65535, 1, 256]),
            ("<i4", [2**24 + 1, -1, 2**24]),
        ):
            self.run_command(
                "sort", self.write("a.npy", npy(values, (3,), kind)), "--output", "o.npy"
            )
            self.assertEqual(read_npy(self.folder / "o.npy"), sorted(values))
