"""Prints the medians and ratios of a hyperfine run, and the binary's size and peak memory."""

import json
import subprocess
import sys
import time
from pathlib import Path

RATIOS = [
    ("whichgpu --json", "vulkan_floor"),
    ("whichgpu --json", "vulkaninfo"),
    ("whichgpu memory", "nvidia-smi"),
    ("whichgpu memory", "nvml_floor"),
]


def peak_kib(binary: Path) -> int:
    """The command's own high-water mark. `wait4` would count its workers too."""
    peak = 0
    with subprocess.Popen([binary, "--json"], stdout=subprocess.DEVNULL) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            for line in status.read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak = max(peak, int(line.split()[1]))
            time.sleep(0.0001)
    return peak


def main(folder: Path) -> None:
    results = json.loads((folder / "times.json").read_text())["results"]
    medians = {run["command"].removeprefix(f"{folder}/"): run["median"] * 1000 for run in results}
    for command, median in medians.items():
        print(f"{median:8.1f} ms  {command}")
    for pair in RATIOS:
        found = [
            time for name in pair for command, time in medians.items() if command.startswith(name)
        ]
        if len(found) == 2:
            print(f"{found[0] / found[1]:8.2f} x   {pair[0]} against {pair[1]}")
    binary = folder / "whichgpu"
    print(f"binary: {binary.stat().st_size / 1e6:.2f} MB")
    print(f"peak memory: {max(peak_kib(binary) for _ in range(10)) / 1024:.1f} MiB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
