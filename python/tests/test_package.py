"""Tests of the installed package. The second suite runs them on a staged machine with two GPUs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

import whichgpu

GIB = 1 << 30
RADEON = "pci-0000:02:00.0"


class Package(unittest.TestCase):
    def test_discovery_is_the_commands(self):
        printed = json.loads(subprocess.check_output([whichgpu.binary(), "--json"]))
        report = whichgpu.discover()
        self.assertEqual([gpu.raw for gpu in report.gpus], printed["gpus"])
        self.assertEqual([gpu.vendor for gpu in report.gpus], ["nvidia", "amd"])
        self.assertEqual(report.gpus[0].memory.dedicated.total_bytes, 24 * GIB)
        self.assertIsNone(report.gpus[0].memory.shared)

    def test_the_best_build_drives_both_gpus(self):
        best = whichgpu.builds().builds[0]
        self.assertEqual((best.backend, best.works, len(best.gpus)), ("vulkan", True, 2))

    def test_a_pick_has_its_environment(self):
        pick = whichgpu.pick(need=20 * GIB, require="fp16", runtime="llama.cpp")
        self.assertEqual(pick.environment["CUDA_VISIBLE_DEVICES"], pick.gpus[0].id)
        self.assertEqual([gpu.vendor for gpu in whichgpu.pick(gpu=[1, 0]).gpus], ["amd", "nvidia"])
        self.assertEqual([gpu.vendor for gpu in whichgpu.pick(gpu=0).gpus], ["nvidia"])

    def test_a_pick_removes_what_an_outer_launch_set(self):
        outer = whichgpu.pick(gpu=0, api="cuda", runtime="llama.cpp").env()
        self.assertEqual(outer["LLAMA_ARG_DEVICE"], "CUDA0")
        with mock.patch.dict(os.environ, outer):
            self.assertNotIn("LLAMA_ARG_DEVICE", whichgpu.pick(runtime="ollama").env())

    def test_a_pick_asks_the_named_build(self):
        with tempfile.TemporaryDirectory() as folder:
            server = Path(folder, "server")
            server.write_text("#!/bin/sh\necho 'ROCm0: Radeon (1 MiB, 1 MiB free)'")
            server.chmod(0o755)
            pick = whichgpu.pick(runtime_path=server, count="all", need_each=GIB)
        self.assertEqual([(unit.id, unit.backend) for unit in pick.units], [(RADEON, "rocm")])

    def test_a_lease_lasts_for_its_block_and_others_wait_for_it(self):
        with whichgpu.lease(need=20 * GIB) as pick:
            self.assertEqual(pick.units[0].bytes, 20 * GIB)
            self.assertEqual([entry.pid for entry in whichgpu.leases()], [os.getpid()])
            self.assertEqual(whichgpu.memory().gpus[0].memory.available_bytes, 3 * GIB)
            with self.assertRaises(whichgpu.WaitTimedOut), whichgpu.lease(need="20GiB", wait=0.2):
                pass
        self.assertEqual(whichgpu.leases(), [])
        with self.assertRaises(ZeroDivisionError), whichgpu.lease(need="20GiB", wait=True):
            raise ZeroDivisionError
        self.assertEqual(whichgpu.leases(), [])
        with self.assertRaisesRegex(TypeError, "nead"):
            whichgpu.pick(nead=1)

    def test_a_waiter_and_a_refusal_are_told_what_is_in_the_way(self):
        waits = []
        with whichgpu.lease(need="20GiB", label="chat-8b", service=True, skip_queue=True):
            (entry,) = whichgpu.leases()
            self.assertEqual((entry.label, entry.service, entry.host_bytes), ("chat-8b", True, 0))
            with (
                self.assertRaises(whichgpu.WaitTimedOut) as raised,
                whichgpu.lease(gpu=0, need="20GiB", wait=5, on_wait=waits.append),
            ):
                pass
        self.assertEqual([pick.blocked_by[0].label for pick in waits], ["chat-8b"])
        error = raised.exception
        self.assertEqual((error.outlook, error.blocked_by[0].label), ("later", "chat-8b"))
        with self.assertRaises(whichgpu.NothingFits) as raised:
            whichgpu.pick(need="1TiB", spill="never")
        self.assertEqual((raised.exception.outlook, raised.exception.blocked_by), ("never", []))

    def test_nested_keys_are_typed(self):
        report = whichgpu.discover()
        gpu = report.gpus[0]
        self.assertEqual(report.host.os, "linux")
        self.assertIn("cuda", [route.api for route in gpu.routes])
        self.assertEqual(gpu.capabilities.silicon.compute_capability, "8.6")
        self.assertIn("580.95.05", [view.driver_version for view in gpu.views])
        pick = whichgpu.pick(need=GIB, prefer="smallest")
        self.assertEqual((pick.units[0].id, pick.placement.fit), (RADEON, "whole"))

    def test_a_variable_names_the_binary(self):
        with (
            mock.patch.dict(os.environ, WHICHGPU_BINARY="/no/such/whichgpu"),
            self.assertRaisesRegex(whichgpu.Error, "cannot run /no/such/whichgpu"),
        ):
            whichgpu.discover()

    def test_threads_that_lease_at_once_queue(self):
        # In a new interpreter, whose first use of sysconfig is slow enough for threads to meet.
        script = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
def slow_down(event, details):
    if event == "import" and details[0].startswith("_sysconfigdata"):
        time.sleep(0.5)
sys.addaudithook(slow_down)
import whichgpu
def job(_):
    with whichgpu.lease(need="20GiB", wait=True, timeout=60):
        return sum(it.state == "held" for it in whichgpu.leases())
print(set(ThreadPoolExecutor(16).map(job, range(16))))
"""
        # Laid out as by `pip install --target`, so that every install scheme is looked up.
        with tempfile.TemporaryDirectory() as target:
            shutil.copytree(Path(whichgpu.__file__).parent, Path(target, "whichgpu"))
            Path(target, "bin").symlink_to(whichgpu.binary().parent)
            printed = subprocess.check_output([sys.executable, "-c", script], cwd=target)
        self.assertEqual(printed.strip(), b"{1}")

    def test_errors_carry_the_commands_message(self):
        with self.assertRaisesRegex(whichgpu.NothingFits, "^nothing holds 1024.0 GiB"):
            whichgpu.pick(need="1TiB")
        with self.assertRaisesRegex(whichgpu.Error, "add a unit"):
            whichgpu.pick(need="20")
        with self.assertRaisesRegex(whichgpu.Error, "folder") as raised:
            whichgpu.discover(from_file=Path("/"))
        self.assertEqual(raised.exception.status, 2)

    def test_errors_carry_their_code_and_each_gpus_reason(self):
        with self.assertRaises(whichgpu.NothingFits) as raised:
            whichgpu.pick(need=30e9, vendor="nvidia")
        codes = [it.code for it in raised.exception.rejected]
        self.assertEqual(codes, ["too-little-memory", "not-selected"])
        for call, code in [
            (lambda: whichgpu.pick(need="1TiB"), "nothing-fits"),
            (lambda: whichgpu.pick(gpu="no such card"), "bad-argument"),
            (lambda: whichgpu.pick(need=float("nan")), "bad-usage"),
            (lambda: whichgpu.discover(from_file="/"), "bad-input"),
            (lambda: next(whichgpu.Monitor("no such card")), "bad-argument"),
        ]:
            with self.assertRaises(whichgpu.Error) as raised:
                call()
            self.assertEqual(raised.exception.code, code)

    def test_a_size_is_a_whole_number_a_float_or_a_string(self):
        for need in [7_500_000_000, 7.5e9, "7500000000B"]:
            with whichgpu.lease(need=need) as pick:
                self.assertEqual(pick.units[0].bytes, 7_500_000_000)

    def test_an_error_finding_is_a_result(self):
        with tempfile.NamedTemporaryFile("w") as log:
            log.write("Available devices:\n  (none)\n")
            log.flush()
            findings = whichgpu.doctor(log=log.name).findings
        self.assertEqual((findings[0].severity, findings[0].code), ("error", "runtime-lacks-gpu"))

    def test_the_path_is_never_searched(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "whichgpu").symlink_to("/bin/false")
            with mock.patch.dict(os.environ, PATH=folder):
                self.assertEqual(len(whichgpu.memory().gpus), 2)

    def test_a_monitor_gives_no_backlog_and_stops_when_closed(self):
        with whichgpu.Monitor(1, interval=0.01) as monitor:
            self.assertEqual(next(monitor).gpus[0].memory.free_bytes, 15 * GIB)
            paused_at = time.time()
            time.sleep(2)
            self.assertGreater(next(monitor).time_unix_ms / 1000, paused_at + 0.5)
        self.assertEqual(list(monitor), [])

    def test_a_monitor_raises_what_the_command_refuses(self):
        with (
            whichgpu.Monitor("--nothing") as monitor,
            self.assertRaisesRegex(whichgpu.Error, "no GPU matches"),
        ):
            next(monitor)
