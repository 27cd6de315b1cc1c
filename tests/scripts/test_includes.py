"""scripts/includes.py, on small trees."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "includes.py"
TREE = {
    "runtime/include/coexec/runtime.hpp": [],
    "runtime/base/log.hpp": [],
    "runtime/cpu/executor.hpp": ["runtime/base/log.hpp"],
    "runtime/opencl/api.hpp": [],
    "runtime/loop/pass.hpp": ["runtime/cpu/executor.hpp"],
    "runtime/loop/pass.cpp": ["runtime/loop/pass.hpp"],
    "runtime/loop/feeder.hpp": ["runtime/loop/pass.hpp"],
    "kernels/sort/sort.cl": [],
    "kernels/sort/device.cpp": ["kernels/sort/sort.cl.hpp"],
    "apps/sort/sort.cpp": ["coexec/runtime.hpp", "vector"],
    "apps/distributed/mpi.cpp": ["mpi.h"],
}


class Includes(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        for file, names in TREE.items():
            self.write(file, *names)
        (self.root / ".gitignore").write_text("build\n")
        self.git("init")
        self.git("add", ".")
        self.git("-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Start")

    def git(self, *words):
        subprocess.run(["git", *words], cwd=self.root, check=True, capture_output=True)

    def write(self, file, *names):
        (self.root / file).parent.mkdir(parents=True, exist_ok=True)
        (self.root / file).write_text("".join(f'#include "{name}"\n' for name in names))

    def script(self, *words):
        command = [sys.executable, SCRIPT, *words]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=False)

    def test_includes_that_point_down_pass(self):
        done = self.script("check")
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_any_other_fails_and_says_why(self):
        for file, name, reason in (
            ("runtime/base/new.cpp", "runtime/loop/pass.hpp", "loop is not below runtime/base"),
            ("runtime/base/new.cpp", "../loop/pass.hpp", "loop is not below runtime/base"),
            ("runtime/cpu/new.cpp", "runtime/opencl/api.hpp", "opencl is not below runtime/cpu"),
            ("kernels/common/new.cl", "kernels/sort/sort.cl", "sort is not below kernels/common"),
            ("runtime/loop/pass.cpp", "runtime/loop/feeder.hpp", "a cycle: "),
            ("kernels/sort/new.cpp", "coexec/runtime.hpp", "a kernel never starts a loop"),
            ("apps/sort/new.cpp", "runtime/base/log.hpp", "public API"),
            ("apps/kmeans/new.cpp", "mpi.h", "only apps/distributed/mpi.cpp may"),
            ("apps/new/new.cpp", "vector", "no place in LAYERS"),
        ):
            with self.subTest(file=file, name=name):
                self.write(file, name)
                done = self.script("check")
                (self.root / file).unlink()
                self.assertEqual(done.returncode, 1)
                self.assertIn(reason, done.stderr)

    def affected(self, *base):
        self.write("build/Unity/unity.cxx", self.root / "runtime/loop/pass.cpp")
        units = ["build/Unity/unity.cxx", "kernels/sort/device.cpp", "apps/sort/sort.cpp"]
        commands = self.root / "build" / "compile_commands.json"
        commands.write_text(json.dumps([{"file": str(self.root / unit)} for unit in units]))
        done = self.script("affected", commands, *base)
        self.assertEqual(done.returncode, 0, done.stderr)
        return sorted(Path(line).name for line in done.stdout.splitlines())

    def test_a_change_affects_what_includes_it(self):
        everything = ["device.cpp", "sort.cpp", "unity.cxx"]
        self.assertEqual(self.affected(), everything)
        self.assertEqual(self.affected("HEAD"), [])
        self.write("runtime/base/log.hpp", "string")
        self.assertEqual(self.affected("HEAD"), ["unity.cxx"])
        self.write("kernels/sort/sort.cl", "kernels/common/real.cl")
        self.assertEqual(self.affected("HEAD"), ["device.cpp", "unity.cxx"])
        self.write(".clang-tidy")
        self.assertEqual(self.affected("HEAD"), everything)
