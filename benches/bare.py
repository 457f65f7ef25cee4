"""Compares llama-server, started bare, with the same command under `whichgpu run --need auto`.

It prints a Markdown table, with a row for each model. The GPUs must be otherwise quiet, as a peak
is the largest fall in their free memory. To try a smaller card, let another program hold memory.
"""

import argparse
import json
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = list[str]

MIB = 1 << 20
COMPLETIONS = 5
SECONDS_A_COMPLETION = 1.5
SECONDS_TO_LOAD = 600
# More than one batch, so that the peak includes all of the compute buffers.
LONG_PROMPT = 520
# Most vocabularies begin with single bytes, which random weights would string into invalid text.
BYTE_TOKENS = 259
COLUMNS = [
    "Model",
    "Free, MiB",
    "Fit",
    "Context: bare, run",
    "Tokens/s: bare, run",
    "Ratio",
    "Stated range",
    "Ready, s: bare, run",
    "Peak, MiB: bare, run",
    "Lease, MiB",
]
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ServerFailed(Exception):
    """Holds the end of the server's log."""


@dataclass
class Start:
    """What one start of a server measured."""

    seconds_to_ready: float
    context: int
    tokens: int
    rates: list[float]
    peak_bytes: int
    leased_bytes: int


def report(*command: str) -> Any:
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def free_bytes(memory_report: Any) -> int:
    return sum(gpu["memory"]["free_bytes"] or 0 for gpu in memory_report["gpus"])


@contextmanager
def watching_free_bytes(whichgpu: str) -> Iterator[list[int]]:
    """A list that grows while the block runs. Its first figure is from before the block."""
    watch = [whichgpu, "memory", "--watch", "--interval", "0.1", "--json"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE) as monitor:
        ticks = (free_bytes(json.loads(line)) for line in monitor.stdout or ())
        figures = [next(ticks)]
        reader = threading.Thread(target=figures.extend, args=(ticks,))
        reader.start()
        try:
            yield figures
        finally:
            monitor.terminate()
            reader.join()


def ask(port: int, path: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    with LOOPBACK.open(f"http://127.0.0.1:{port}/{path}", data, SECONDS_TO_LOAD) as answer:
        return json.load(answer)


def wait_until_ready(server: "subprocess.Popen[bytes]", port: int) -> None:
    deadline = time.monotonic() + SECONDS_TO_LOAD
    while True:
        try:
            ask(port, "health")
            return
        except OSError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


@contextmanager
def serving(command: Command) -> Iterator[tuple[int, int]]:
    """The process id and the port of a server that is ready."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as server,
    ):
        try:
            wait_until_ready(server, port)
            yield server.pid, port
        except OSError as error:
            log.seek(0)
            raise ServerFailed(log.read().decode(errors="replace")[-2000:]) from error
        finally:
            server.kill()


def tokens_a_second(port: int, prompt_tokens: int, tokens: int) -> float:
    body = {
        "prompt": [65] * prompt_tokens,
        "n_predict": tokens,
        "seed": 1,
        "ignore_eos": True,
        "logit_bias": [[token, False] for token in range(BYTE_TOKENS)],
    }
    return float(ask(port, "completion", body)["timings"]["predicted_per_second"])


def start(whichgpu: str, command: Command, tokens: int | None) -> Start:
    """With no `tokens`, the warm-up's speed decides how long each completion is."""
    time.sleep(0.5)  # The driver is still taking back the last server's memory.
    with ExitStack() as watch:
        free = watch.enter_context(watching_free_bytes(whichgpu))
        started = time.perf_counter()
        with serving(command) as (pid, port):
            seconds_to_ready = time.perf_counter() - started
            warm_up = tokens_a_second(port, LONG_PROMPT, 8)
            # A spilled model waits for every core, and the watch works harder beside a lease.
            watch.close()
            tokens = tokens or min(max(round(warm_up * SECONDS_A_COMPLETION), 8), 256)
            rates = [tokens_a_second(port, 1, tokens) for _ in range(COMPLETIONS)]
            free.append(free_bytes(report(whichgpu, "memory", "--json")))
            context = ask(port, "props")["default_generation_settings"]["n_ctx"]
            leases = report(whichgpu, "leases", "--json")["leases"]
    leased = sum(gpu["bytes"] for it in leases if it["pid"] == pid for gpu in it["gpus"])
    return Start(seconds_to_ready, context, tokens, rates, free[0] - min(free), leased)


def measured_cells(bare: list[Start], run: list[Start], stated: str) -> list[str]:
    sides = bare, run
    rates = [statistics.median(rate for it in side for rate in it.rates) for side in sides]
    ready = [statistics.median(it.seconds_to_ready for it in side) for side in sides]
    return [
        ", ".join(str(side[0].context) for side in sides),
        ", ".join(f"{it:.1f}" for it in rates),
        f"{rates[1] / rates[0]:.2f}",
        stated,
        ", ".join(f"{it:.1f}" for it in ready),
        ", ".join(str(max(it.peak_bytes for it in side) // MIB) for side in sides),
        str(min(it.leased_bytes for it in run) // MIB),
    ]


def read_into_page_cache(model: Path) -> None:
    with model.open("rb", buffering=0) as file:
        buffer = bytearray(16 * MIB)
        while file.readinto(buffer):
            pass


def compare(whichgpu: str, command: Command, rounds: int) -> list[str]:
    """The cells after the model's name. Sides take turns to go first, so that drift cancels."""
    free = free_bytes(report(whichgpu, "memory", "--json"))
    auto = ["--need", "auto", "--", *command]
    placement = report(whichgpu, "pick", "--json", *auto).get("placement") or {}
    rate = placement.get("tokens_per_second")
    cells = [str(free // MIB), placement.get("fit", "refused")]
    bare: list[Start] = []
    run: list[Start] = []
    sides = [("bare", bare, command), ("run", run, [whichgpu, "run", *auto])]
    for number in range(rounds):
        for name, side, words in reversed(sides) if number % 2 else sides:
            try:
                side.append(start(whichgpu, words, bare[0].tokens if bare else None))
            except ServerFailed as failure:
                print(f"{failure.__cause__}\n{failure}", file=sys.stderr)
                return [*cells, f"{name} failed"]
            print(f"{name}: {side[-1]}", file=sys.stderr)
    return cells + measured_cells(bare, run, "{low:g} to {high:g}".format(**rate) if rate else "")


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whichgpu")
    parser.add_argument("server", metavar="llama-server")
    parser.add_argument("models", nargs="+", type=Path, metavar="model")
    parser.add_argument("--options", default="", help="for both servers: --options='-c 8192'")
    parser.add_argument("--rounds", type=int, default=4, help="starts of each side")
    given = parser.parse_args()
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    for model in given.models:
        read_into_page_cache(model)
        command = [given.server, "-m", str(model), *shlex.split(given.options)]
        print_row([model.stem, *compare(given.whichgpu, command, given.rounds)])
        time.sleep(0.5)


if __name__ == "__main__":
    main()
