"""Programs written against the release, whose header and examples are in sources.tar.gz."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LIBRARY = Path(os.environ.get("COEXEC_LIBRARY", ROOT / "build/runtime/libcoexec_runtime.so"))
SONAME = "libcoexec_runtime.so.0.1"


class Programs(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.call("tar", "-xzf", HERE / "sources.tar.gz")

    def call(self, *words):
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout


class InC(Programs):
    def setUp(self):
        super().setUp()
        header = (self.folder / "runtime/include/coexec/coexec.h").read_text()
        self.header = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
        # The release exported just these.
        self.functions = set(re.findall(r"\b(coexec_\w+)\(", self.header))
        self.assertEqual(len(self.functions), 35)

    def test_the_soname(self):
        self.assertEqual(
            re.findall(r"SONAME +(\S+)", self.call("objdump", "-p", LIBRARY)), [SONAME]
        )

    def test_the_symbols(self):
        exported = re.findall(r" T (\w+)", self.call("nm", "-D", "--defined-only", LIBRARY))
        self.assertEqual(self.functions - set(exported), set())

    def test_an_old_cxx_program_finds_no_constructor_for_its_shorter_options(self):
        symbols = self.call("nm", "-DC", "--defined-only", LIBRARY)
        tags = re.findall(r"coexec::Runtime::Runtime(.*?)\(", symbols)
        self.assertEqual({tag.startswith("[abi:") for tag in tags}, {True})

    def test_the_prototypes_sizes_and_values(self):
        """C lets a function or a typedef be declared again only with the same type. So the
        release's header follows today's, with its enums renamed to be compared. Its structs are
        all opaque, so a program depends on no offset, and on no size but an enum's."""
        again = self.header.replace("COEXEC_", "RELEASED_").replace("} coexec_", "} released_")
        values = set(re.findall(r"RELEASED_(\w+)", again)) - {"H"}
        enums = re.findall(r"} released_(\w+)", again)
        source = [
            "#include <coexec/coexec.h>",
            *(f'_Static_assert(sizeof &{name}, "");' for name in self.functions),
            again,
            *(f'_Static_assert(+COEXEC_{name} == +RELEASED_{name}, "{name}");' for name in values),
            *(f'_Static_assert(sizeof(coexec_{e}) == sizeof(released_{e}), "{e}");' for e in enums),
        ]
        (self.folder / "both.c").write_text("\n".join(source))
        self.call("cc", "-std=c11", "-fsyntax-only", "-I", ROOT / "runtime/include", "both.c")

    def test_the_example_runs_with_the_releases_header(self):
        linking = [f"-L{LIBRARY.parent}", f"-l:{SONAME}", f"-Wl,-rpath,{LIBRARY.parent}"]
        self.call("cc", "-Iruntime/include", "examples/saxpy.c", *linking, "-o", "saxpy")
        self.assertEqual(self.call("./saxpy", "split=50"), "The device did 50%\n")


class InPython(Programs):
    def test_the_example_quantises_a_picture(self):
        from PIL import Image

        Image.radial_gradient("L").save(self.folder / "in.png")
        self.call(sys.executable, "examples/quantise.py", "in.png", "out.png", "5")
        with Image.open(self.folder / "out.png") as picture:
            self.assertEqual(len(picture.getcolors()), 5)
