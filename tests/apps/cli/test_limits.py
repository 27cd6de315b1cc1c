"""Killed runs, inputs that change, and limits on memory."""

import contextlib
import ctypes
import errno
import os
import platform
import struct
import subprocess
import time
import unittest

from harness import CommandTest

OPENAT = {"x86_64": 257, "aarch64": 56}.get(platform.machine())


def forbid_nameless_files():
    """As NFS does. A seccomp filter fails each openat() of this process that has O_TMPFILE."""
    load, equals, has_bits, answer = 0x20, 0x15, 0x45, 0x06
    steps = [
        (load, 0, 0, 0),
        (equals, 0, 3, OPENAT),
        (load, 0, 0, 32),
        (has_bits, 0, 1, os.O_TMPFILE & ~os.O_DIRECTORY),
        (answer, 0, 0, 0x50000 | errno.EOPNOTSUPP),
        (answer, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    no_new_privileges, set_filter = 38, 22
    prctl = ctypes.CDLL(None).prctl
    if prctl(no_new_privileges, 1, 0, 0, 0) or prctl(set_filter, 2, program, 0, 0):
        raise OSError("there is no seccomp")


class Limits(CommandTest):
    def generate(self, name, rows, dims):
        self.run_command("generate", "--rows", rows, "--dims", dims, "--output", name)
        return name

    def pipe(self, name):
        """Opening it blocks until the other end is opened, which holds a run at a known place."""
        (self.folder / name).unlink(missing_ok=True)
        os.mkfifo(self.folder / name)
        return name

    def names(self):
        return sorted(path.name for path in self.folder.iterdir())


class Drafts(Limits):
    def setUp(self):
        super().setUp()
        self.fit = ["kmeans", self.generate("x.npy", 20000, 4), "-k", 2, "--labels", "l.txt"]

    def drafts(self):
        return [name for name in self.names() if name.startswith(".coexec")]

    @contextlib.contextmanager
    def writing(self, **options):
        """A run that has written its labels, and is stuck in another output."""
        words = [*self.fit, "--annotate", self.pipe("rows.csv")]
        with (
            self.start(*words, stdout=subprocess.DEVNULL, **options) as process,
            (self.folder / "rows.csv").open("rb") as rows,
        ):
            yield process, rows

    def test_a_killed_run_leaves_nothing(self):
        self.write("l.txt", "old")
        with self.writing() as (process, _):
            process.kill()
        self.assertEqual(self.names(), ["l.txt", "rows.csv", "x.npy"])
        self.assertEqual(self.read("l.txt"), "old")

    @unittest.skipUnless(OPENAT, "the filter does not know this processor")
    def test_a_named_draft_goes_once_its_run_is_dead(self):
        with self.writing(preexec_fn=forbid_nameless_files) as (process, _):
            (draft,) = self.drafts()
            os.utime(self.folder / draft, (0, 0))
            self.run_command(*self.fit)
            self.assertEqual(self.drafts(), [draft])
            process.kill()
        os.utime(self.folder / draft)
        labels = self.read("l.txt")
        self.write("l.txt", "old")
        with self.writing(preexec_fn=forbid_nameless_files) as (process, rows):
            rows.read()
        self.assertEqual((process.returncode, self.drafts(), self.read("l.txt")), (0, [], labels))

    def test_only_what_is_surely_a_stale_draft_is_removed(self):
        stale = [".coexec-3141592653", ".coexec-3141592653.draft@elsewhere"]
        own = [".coexec-2024", ".coexec-3141592653.csv", ".coexec-notes", ".coexec-"]
        in_use = ".coexec-2718281828"
        recent = [".coexec-1618033988", ".coexec-1618033988.draft@elsewhere"]
        for name in [*stale, *own, in_use, *recent]:
            hours = 1 if name in recent else 48
            os.utime(self.folder / self.write(name, "1\n"), (0, time.time() - 3600 * hours))
        link = ".coexec-1414213562"
        (self.folder / link).symlink_to(".coexec-2024")
        with (self.folder / in_use).open("ab"):
            self.run_command(*self.fit)
        self.assertEqual(self.drafts(), sorted([*own, in_use, *recent, link]))
