"""Runs the conformance tests, `tenfold bench`, `tenfold tune` and the race from an unpacked kit.

It takes under 8 minutes, and rewrites the results file after each step.
"""

import argparse
import ctypes.util
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
TENFOLD = KIT / "bin/tenfold"
SECONDS = 465


def adapters() -> list[dict[str, str]]:
    listed = json.loads(subprocess.check_output([TENFOLD, "devices", "--json"], timeout=30))
    return [device for device in listed["devices"] if device["id"].startswith("gpu")]


def find_gpu() -> dict[str, str] | None:
    """The best adapter, after making up for what containers tend to lack."""
    if not (ctypes.util.find_library("vulkan") and ctypes.util.find_library("EGL")):
        paths = [os.environ.get("LD_LIBRARY_PATH"), str(KIT / "loaders")]
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, paths))
    if all(adapter["kind"] == "software" for adapter in adapters()):
        # A driver that was mounted into the container is not where the loaders look.
        for variable, pattern in [
            ("VK_DRIVER_FILES", "*/share/vulkan/icd.d/*.json"),
            ("__EGL_VENDOR_LIBRARY_FILENAMES", "*/share/glvnd/egl_vendor.d/*.json"),
        ]:
            if found := list(map(str, Path("/usr/local").glob(pattern))):
                os.environ.setdefault(variable, os.pathsep.join(found))
    return next(iter(adapters()), None)


def run(command: list[Any], seconds: float) -> dict[str, Any]:
    started = time.monotonic()
    try:
        done = subprocess.run(command, cwd=KIT, capture_output=True, timeout=max(seconds, 1))
        status, output, errors = done.returncode, done.stdout, done.stderr
    except subprocess.TimeoutExpired as late:
        status, output, errors = "out of time", late.stdout or b"", late.stderr or b""
    return {
        "status": status,
        "seconds": round(time.monotonic() - started, 1),
        "output": output.decode(errors="replace").splitlines(),
        "errors": errors.decode(errors="replace").splitlines(),
    }


def main(results_file: Path, scratch: Path) -> bool:
    deadline = time.monotonic() + SECONDS
    gpu = find_gpu()
    if gpu is None:
        sys.exit("There is no GPU adapter: install the card's Vulkan driver.")
    for wheel in (KIT / "wheels").glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(scratch)
    os.environ["PYTHONPATH"] = str(scratch)

    commit = (KIT / "commit").read_text().strip()
    steps: dict[str, Any] = {}
    results = {"commit": commit, "system": platform.platform(), "adapter": gpu, "steps": steps}

    def step(name: str, command: list[Any], seconds: float, data: Path | None = None) -> None:
        steps[name] = done = run(command, min(seconds, deadline - time.monotonic()))
        if data and data.exists():
            done["data"] = json.loads(data.read_text())
        elif "--json" in command and len(done["output"]) == 1:
            done["data"] = json.loads(done.pop("output")[0])
        print(f"{name}: status {done['status']}, {done['seconds']} s", flush=True)
        results_file.write_text(json.dumps(results, indent=1))

    def race(name: str, flags: str, share: float) -> None:
        seconds, data = share * (deadline - time.monotonic()), scratch / f"{name}.json"
        limits = ["--patience", "1", "--time-limit", str(0.7 * seconds), "--json", data]
        step(name, [sys.executable, "-m", "race", *flags.split(), *limits], seconds, data)

    # Every step but the tuner's own finds no cache, and so measures the defaults.
    os.environ["TENFOLD_CACHE_DIR"] = str(scratch / "no cache")
    step("GPU tests", [KIT / "tests/gpu"], 120)
    step("CPU tests", [KIT / "tests/cpu"], 30)
    step("bench", [TENFOLD, "bench", "--json"], 70)
    step("tune", ["env", f"TENFOLD_CACHE_DIR={scratch}", TENFOLD, "tune", "--json"], 90)
    if gpu["kind"] == "software":
        race("race on the software adapter", "--device gpu --size small", 0.5)
        race("race on the CPU", "--device cpu --size small", 1)
    else:
        race("race on the GPU", "--device gpu --size standard --scale 16", 0.75)
        race("race on the CPU", "--device cpu", 1)
    return any(done["status"] != 0 for done in steps.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", default=Path("results.json"))
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(parser.parse_args().results, Path(folder)))
