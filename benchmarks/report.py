"""The results as Markdown, and what fails the run."""

from collections.abc import Iterator
from typing import Any

from benchmarks.files import HTJ2K, JPEG_2000
from benchmarks.jobs import CAREFUL, FLOOR, THREADED
from benchmarks.networks import LITERT_FLOAT, NASNET, OURS
from mammo_export.int8.export import Int8Settings
from mammo_export.templates.tables import table
from mammo_infer.analysis.board.timing import WHOLE_JOB

MAX_MEGABYTES = {"bundle without ONNX": 8, "bundle": 14, "wheel": 12, "installation": 500}
_NEAR_COPY = 0.03
Times = dict[str, dict[str, float]]


def faults(results: dict[str, Any]) -> Iterator[str]:
    """What fails the run. A time never does."""
    for name, limit in MAX_MEGABYTES.items():
        if results["megabytes"][name] > limit:
            yield f"the {name} is over its limit of {limit} MB"
    for name, network in results["networks"].items():
        if network["float_share"] > Int8Settings().float_share or not network["whole_in_xnnpack"]:
            yield f"the {name} has more work in float than a recipe allows, or XNNPACK takes only part of it"
    answers = {name: job["answer"] for name, job in results["jobs"].items()}
    halved = [answers.pop(name).get("probability", -1) for name in (JPEG_2000, HTJ2K) if name in answers]
    first, *others = answers.values()
    if first["status"] != "ok" or any(answer != first for answer in others):
        yield "the encodings don't all give one answer"
    elif any(abs(each - first["probability"]) > _NEAR_COPY for each in halved):
        yield f"decoding at half size moves the probability by over {_NEAR_COPY}"


def markdown(results: dict[str, Any]) -> str:
    setup, agreement = results["setup"], results["onnx_agreement"]
    jobs = {name: job["ms"] for name, job in results["jobs"].items()}
    memory = [(f"Peak memory, {name}", f"{size:.0f}") for name, size in results["peak_megabytes"].items()]
    sizes = [(f"Size of the {name}", f"{size:.1f}") for name, size in results["megabytes"].items()]
    return "\n".join(
        [
            "".join(f"- {name}: {value}\n" for name, value in setup.items()),
            table(["Ratio", "Measured"], [(title, f"{ratio:.2f}") for title, ratio in _ratios(results)]),
            "Times are milliseconds: the median, and in brackets the 95th percentile.\n",
            _grid("Encoding", {name: _only(each, FLOOR, WHOLE_JOB, "read", CAREFUL) for name, each in jobs.items()}),
            _grid("Stage", {stage: {"first encoding": each} for stage, each in next(iter(jobs.values())).items()}),
            _grid("Network", {name: network["ms"] for name, network in results["networks"].items()}),
            _grid("Head", {"one mass": results["head"]}, 3),
            _grid("New process", {"start to exit": results["cold_start"]}, 0),
            table(["Folder", "Images a second"], [(name, f"{rate:.1f}") for name, rate in results["folder"].items()]),
            table(["", "MB"], memory + sizes),
            table(
                ["ONNX against LiteRT", "Median change in probability", "Largest"],
                [
                    (title, f"{agreement[f'{key}_median']:.3f}", f"{agreement[f'{key}_largest']:.3f}")
                    for key, title in (("mass", "A given mass"), ("image", "A whole image"))
                ],
            ),
            f"The two engines agree on whether to flag {agreement['same_flag']} of {agreement['images']} images.\n",
        ]
    )


def _ratios(results: dict[str, Any]) -> Iterator[tuple[str, float]]:
    first, jpeg_2000 = next(iter(results["jobs"].values()))["ms"], results["jobs"][JPEG_2000]["ms"]
    one, two, many = results["folder"].values()
    yield "Whole job / decode floor", _ratio(first, WHOLE_JOB, FLOOR)
    yield "Careful script / whole job", _ratio(first, CAREFUL, WHOLE_JOB)
    yield "JPEG 2000, whole job / its floor", _ratio(jpeg_2000, WHOLE_JOB, FLOOR)
    yield "JPEG 2000, 1 thread / 2 threads", _ratio(jpeg_2000, WHOLE_JOB, THREADED)
    yield "Cold start / imports only", _ratio(results["cold_start"], "mammo-infer", "imports only")
    yield "Folder throughput, 2 threads / 1", two / one
    yield "Time for a file, at ten times the files / before", two / many
    for name, network in results["networks"].items():
        times = network["ms"]
        peer = min((engine for engine in times if engine != OURS), key=lambda engine: times[engine]["median"])
        peer = LITERT_FLOAT if name == NASNET else peer
        yield f"int8 {name} / {peer}", _ratio(times, OURS, peer)


def _ratio(times: Times, first: str, second: str) -> float:
    return times[first]["median"] / times[second]["median"]


def _only(times: Times, *names: str) -> Times:
    return {name: times[name] for name in names if name in times}


def _grid(title: str, rows: dict[str, Times], digits: int = 1) -> str:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))

    def cell(figures: dict[str, float] | None) -> str:
        return f"{figures['median']:.{digits}f} ({figures['p95']:.{digits}f})" if figures else ""

    return table([title, *columns], [(name, *(cell(row.get(each)) for each in columns)) for name, row in rows.items()])
