"""`coexec devices`, and drivers that misbehave under the command."""

import json
import unittest

from harness import DEVICE, DEVICES, CommandTest

TESTED = DEVICES[int(DEVICE)]
with_build_flags = unittest.skipUnless(
    TESTED["platform"].startswith("Portable"), "only PoCL takes build flags from the environment"
)


class Devices(CommandTest):
    def test_a_sound_device_passes_every_check(self):
        report = self.report("devices", "--check", "--device", DEVICE)
        checks = {check["name"]: check for check in report["devices"][int(DEVICE)]["checks"]}
        self.assertEqual([name for name, check in checks.items() if not check["passed"]], [])
        self.assertEqual(checks["float32 fma"]["detail"], "exact")
        for job in ("float32 k-means", "neighbours", "sorting", "CLBlast"):
            self.assertEqual(checks[job]["detail"], "the CPU's bytes")
        self.refuses("devices", "--check", "--device", len(DEVICES), saying="there is no device")

    @with_build_flags
    def test_a_verdict_stands_until_the_device_is_checked_again(self):
        self.run_command("generate", "--rows", 500, "--dims", 3, "--output", "in.npy")
        fit = ["kmeans", "in.npy", "-k", 3, "--init", "first", "--device", DEVICE, "--split", 100]
        self.assertEqual(self.report(*fit)["devices"], [TESTED["name"]])

        # The verdict stays, and the programs are built anew by a compiler that gets them wrong.
        for file in self.cache.glob("coexec/*"):
            if file.stat().st_size > 30_000:
                file.unlink()
        self.environment["POCL_EXTRA_BUILD_FLAGS"] = "-Dbreak=continue"
        text = self.run_command("devices", "--check", "--device", DEVICE, status=1)
        self.assertIn(TESTED["driver"], text)
        self.assertRegex(text, "FAILED +float32 distance +gave 0x")
        del self.environment["POCL_EXTRA_BUILD_FLAGS"]
        self.assertEqual(self.report(*fit)["devices"], [])
        self.assertIn("its float32 arithmetic is wrong", self.stderr)

    @with_build_flags
    def test_what_a_library_prints_stays_out_of_the_report(self):
        self.run_command("generate", "--rows", 500, "--dims", 5, "--output", "in.npy")
        self.environment["POCL_EXTRA_BUILD_FLAGS"] = "-DXgemm=1"
        sharing = ["--device", DEVICE, "--split", 100, "--kernel", "clblast"]
        text = self.run_command("kmeans", "in.npy", "-k", 3, "--init", "first", *sharing, "--json")
        self.assertEqual(json.loads(text)["devices"], [TESTED["name"]])
        self.assertIn("OpenCL compiler error", self.stderr)
        self.assertIn("does without CLBlast", self.stderr)
