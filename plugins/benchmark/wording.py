"""What the summary and the page both say of a benchmark."""

from pathlib import PurePath

from stablehlo_translate.core.units import duration
from stablehlo_translate.reports import status_of
from stablehlo_translate.schemas import report_pb2

_LONGEST_NAME = 24
_NOISY_SPREAD = 0.25


def backend_names(report: report_pb2.Report) -> list[str]:
    """Names for a report's backends that are short enough to head a column, and differ from each other."""
    names = [
        backend.name if len(backend.name) <= _LONGEST_NAME else "command"
        for backend in report.benchmark.backends
    ]
    return [names[0], f"other {names[1]}"] if len(set(names)) < len(names) else names


def sides_of(result: report_pb2.Result) -> list[report_pb2.Result]:
    return [result, result.against] if result.HasField("against") else [result]


def title_of(result: report_pb2.Result) -> str:
    """What to call a result: its op's kind, or the name of its layer or model."""
    if result.op_name in ("layer", "model") and result.occurrences:
        first = result.occurrences[0]
        return first.location if result.op_name == "layer" else first.model
    return " @".join([result.op_name.removeprefix("stablehlo."), *result.custom_call_targets])


def ratio_of(own: float, other: float) -> str:
    """How many times as long the backend under test takes as the other; empty if either has no time."""
    return (
        f"{own / other:,.{0 if own > 100 * other else 1 if own > 10 * other else 2}f}x"
        if own and other
        else ""
    )


def ratios(report: report_pb2.Report) -> list[str]:
    """For each whole model that both backends ran, how their times compare."""
    names, lines = backend_names(report), []
    for model in report.benchmark.models:
        if ratio := ratio_of(model.run_seconds, model.against.run_seconds):
            noise = ", which is within their noise" if _is_noise(model) else ""
            title = PurePath(title_of(model)).name
            lines.append(f"{title} takes {ratio} as long on {names[0]} as on {names[1]}{noise}")
    return lines


def _is_noise(result: report_pb2.Result) -> bool:
    return (
        abs(result.run_seconds - result.against.run_seconds)
        <= (result.spread_seconds + result.against.spread_seconds) / 2
    )


def gain_of(result: report_pb2.Result) -> str:
    """The time to be won, or why there is none."""
    if result.seconds_to_win:
        return duration(result.seconds_to_win)
    if not result.HasField("seconds_to_win"):
        return "not timed there"
    if not result.count:
        return "not in the sum"
    if _is_noise(result):
        return "within noise"
    # What is left is slower, but not beyond the noise once the cost of a call is taken off both.
    return "faster already" if result.run_seconds < result.against.run_seconds else "only call cost"


def time_of(side: report_pb2.Result) -> str:
    """A result's time as text, or its status if it has no time."""
    return duration(side.run_seconds) if side.HasField("run_seconds") else status_of(side)


def spread_of(side: report_pb2.Result) -> str:
    """How much a time varies, as text: half the distance between the quartiles, as a share of the median."""
    return f"±{side.spread_seconds / side.run_seconds / 2:.0%}" if side.HasField("spread_seconds") else ""


def sum_of(report: report_pb2.Report, model: report_pb2.Result, side: int) -> str:
    """The time of a model's pieces on one backend, and what is missing from it."""
    name = model.occurrences[0].model
    missing = sum(
        not sides_of(result)[side].HasField("run_seconds")
        and any(own.count and own.model == name for own in result.occurrences)
        for result in report.results
    )
    return duration(sides_of(model)[side].sum_seconds) + (f" without {missing} untimed" if missing else "")


def why_untimed(side: report_pb2.Result) -> str:
    said = side.stderr.splitlines()[-1:] if side.cause_in_stderr else []
    return ": ".join([side.message.strip().partition("\n")[0], *said])[:240]


def untimed(report: report_pb2.Report) -> list[tuple[report_pb2.Result, str, report_pb2.Result]]:
    """Each piece without a time, with the backend's name and result. A piece never tried is listed once."""
    models = report.benchmark.models if report.benchmark.by != "model" else ()
    return [
        (result, name, side)
        for result in (*report.results, *models)
        for name, side in zip(backend_names(report), sides_of(result), strict=False)
        if not side.HasField("run_seconds") and (side is result or side.phase)
    ]


def remarks(report: report_pb2.Report) -> list[str]:
    """What a reader must know to trust the figures."""
    lines = []
    for side, (name, backend) in enumerate(
        zip(backend_names(report), report.benchmark.backends, strict=True)
    ):
        included = f"times include {backend.includes}" if backend.includes else "data stays on the device"
        line = f"{name}: {included}"
        if backend.HasField("call_seconds"):
            line += f"; an empty call takes {duration(backend.call_seconds)}"
            if report.benchmark.by != "model":
                calls = sum(
                    result.count * min(sides_of(result)[side].run_seconds, backend.call_seconds)
                    for result in report.results
                )
                line += f", so calls are about {duration(calls)} of the sum"
        lines.append(line)
    for side, name in enumerate(backend_names(report)):
        times = [(result.count, sides_of(result)[side]) for result in report.results]
        total = sum(count * own.run_seconds for count, own in times)
        noisy = sum(
            count * own.run_seconds
            for count, own in times
            if own.spread_seconds > 2 * _NOISY_SPREAD * own.run_seconds
        )
        if noisy > _NOISY_SPREAD * total:
            lines.append(
                f"{noisy / total:.0%} of the time on {name} varies by over ±{_NOISY_SPREAD:.0%}, "
                "so the machine may be busy"
            )
    return lines
