"""The command as a user gets it: the plain wheel, with the locked dependencies, in an environment of its own."""

import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mammo_infer.analysis.board.timing import interleaved

_PROJECT = Path(__file__).resolve().parents[1]
_IMPORTS = "import numpy, cv2, pydicom, click; import ai_edge_litert.interpreter"
# Through a small parent, because on Linux a child's peak starts from its parent's.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""
_run = partial(subprocess.run, check=True, capture_output=True, text=True)


@dataclass(frozen=True)
class Installation:
    folder: Path

    @classmethod
    def make(cls, folder: Path) -> "Installation":
        locked = _run(
            ["uv", "export", "--frozen", "--no-default-groups", "--no-emit-project", "--no-hashes"], cwd=_PROJECT
        )
        _run(["uv", "build", "--wheel", "--out-dir", folder / "wheel"], cwd=_PROJECT)
        _run(["uv", "venv", "--python", sys.executable, folder / "env"])
        install = ["uv", "pip", "install", "--compile-bytecode", "--python", str(folder / "env"), "-r", "-"]
        _run([*install, *folder.glob("wheel/*.whl")], input=locked.stdout)
        return cls(folder)

    @property
    def command(self) -> Path:
        return self.folder / "env/bin/mammo-infer"

    def cold_start(self, image: Path, rounds: int) -> dict[str, dict[str, float]]:
        """A new process each time, with the files already in the disk cache."""
        commands: dict[str, list[str | Path]] = {
            "imports only": [self.folder / "env/bin/python", "-c", _IMPORTS],
            "mammo-infer": [self.command, image],
            "mammo-infer --threads 1": [self.command, "--threads", "1", image],
            "mammo-infer --help": [self.command, "--help"],
        }
        return interleaved({name: partial(_run, command) for name, command in commands.items()}, rounds)

    def peak_megabytes(self, *arguments: str | Path) -> float:
        return int(_run([sys.executable, "-c", _PEAK, self.command, *arguments]).stdout) / 1e6

    def images_a_second(self, image: Path, count: int, rounds: int) -> dict[str, float]:
        runs = {"1 thread": (count, 1), "2 threads": (count, 2), "2 threads, ten times the files": (10 * count, 2)}
        rates = [[self._rate(image, *run) for run in runs.values()] for _ in range(rounds)]
        return dict(zip(runs, np.median(rates, axis=0).tolist(), strict=True))

    def _rate(self, image: Path, count: int, threads: int) -> float:
        """Between results, so that start-up is left out."""
        folder = self.folder / f"{count} files"
        if not folder.exists():
            folder.mkdir()
            for number in range(count):
                (folder / f"{number}.dcm").symlink_to(image.resolve())
        command: list[str | Path] = [self.command, folder, "--json", "--threads", str(threads)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            arrivals = [time.perf_counter() for _line in process.stdout or ()]
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return (count - threads) / (arrivals[-1] - arrivals[threads - 1])

    def megabytes(self) -> dict[str, float]:
        [bundle] = self.folder.glob("env/lib/*/site-packages/mammo_models/mammogram")
        files = {
            "bundle without ONNX": [file for file in bundle.iterdir() if file.suffix != ".onnx"],
            "bundle": list(bundle.iterdir()),
            "wheel": list(self.folder.glob("wheel/*.whl")),
            "installation": list(self.folder.glob("env/lib/**/*")),
        }
        return {name: sum(file.stat().st_size for file in each if file.is_file()) / 1e6 for name, each in files.items()}
