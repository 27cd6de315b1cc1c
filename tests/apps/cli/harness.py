"""Runs the command as a user would, in an empty folder."""

import ast
import json
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
COMMAND = os.environ.get("COEXEC", str(ROOT / "build" / "coexec"))
DEVICES = json.loads(subprocess.check_output([COMMAND, "devices", "--json"]))["devices"]
DEVICE = os.environ.get("COEXEC_TEST_DEVICE") or next(
    str(device["index"]) for device in DEVICES if device["type"] == "CPU"
)
CODES = {"f2": "e", "f4": "f", "f8": "d", "b1": "?"}
CODES |= dict(zip(["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"], "bhiqBHIQ", strict=True))


def npy(values, shape, kind="<f4", *, fortran=False):
    header = repr({"descr": kind, "fortran_order": fortran, "shape": shape}).ljust(117) + "\n"
    order = kind[0].replace("|", "<")
    data = struct.pack(f"{order}{len(values)}{CODES.get(kind[1:], 'f')}", *values)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


def read_npy(path):
    data = Path(path).read_bytes()
    start = 10 + struct.unpack_from("<H", data, 8)[0]
    header = ast.literal_eval(data[10:start].decode())
    values = [value for (value,) in struct.iter_unpack(CODES[header["descr"][1:]], data[start:])]
    if len(header["shape"]) == 1:
        return values
    width = header["shape"][1]
    return [values[at : at + width] for at in range(0, len(values), width)]


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.cache = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = os.environ | {"XDG_CACHE_HOME": str(self.cache)}
        self.stderr = ""
        self.launcher = []

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def read(self, name):
        return (self.folder / name).read_text()

    def start(self, *words, **options):
        return subprocess.Popen(
            [*self.launcher, COMMAND, *map(str, words)],
            cwd=self.folder,
            env=self.environment,
            **options,
        )

    def run_command(self, *words, status=0, stdin=b""):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with self.start(*words, **pipes) as process:
            out, err = process.communicate(stdin, timeout=300)
        self.stderr = err.decode(errors="replace")
        self.assertEqual(process.returncode, status, self.stderr)
        return out.decode(errors="replace" if "--json" not in words else "strict")

    def report(self, *words, **options):
        return json.loads(self.run_command(*words, "--json", **options))

    def refuses(self, *words, saying, status=1):
        """Expects one line that contains `saying`, and no result."""
        self.assertEqual(self.run_command(*words, status=status), "")
        errors = [line for line in self.stderr.splitlines() if "error" in line]
        self.assertEqual(len(errors), 1, self.stderr)
        self.assertIn(saying, errors[0])
