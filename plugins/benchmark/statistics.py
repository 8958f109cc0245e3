"""Makes a report of the times: shares, rates, sums, and the time to be won."""

import platform
from collections.abc import Sequence

from stablehlo_translate import cores
from stablehlo_translate.schemas import report_pb2

from .pieces import Workload, Workloads
from .stopwatch import Stopwatch


def fill_report(
    report: report_pb2.Report,
    work: Workloads,
    watches: Sequence[Stopwatch],
    backends: Sequence[report_pb2.TimedBackend],
) -> None:
    """Put the measured times into a report, with the results in the order of their rank."""
    benchmark = report.benchmark
    report.last_phase, benchmark.by = "run", work.by
    benchmark.host = f"{platform.system()} {platform.machine()}, {cores()} core(s)"
    benchmark.backends.extend(backends)
    models = [_result(piece, watches, backends) for piece in work.models]
    results = [_result(piece, watches, backends) for piece in work.pieces]
    for model in models if results else ():
        name = model.occurrences[0].model
        counts = [
            (result, sum(own.count for own in result.occurrences if own.model == name)) for result in results
        ]
        model.sum_seconds = sum(count * result.run_seconds for result, count in counts)
        if model.HasField("against"):
            model.against.sum_seconds = sum(count * result.against.run_seconds for result, count in counts)
    results = results or _merged(models)
    benchmark.total_seconds = sum(result.count * result.run_seconds for result in results)
    for result in results:
        if result.HasField("run_seconds") and benchmark.total_seconds:
            result.share = result.count * result.run_seconds / benchmark.total_seconds
    results.sort(key=lambda result: (-result.seconds_to_win, -result.share, -result.run_seconds))
    report.results.extend(results)
    benchmark.models.extend(models)
    benchmark.layers.extend(_layer_times(work, results))


def _result(
    piece: Workload, watches: Sequence[Stopwatch], backends: Sequence[report_pb2.TimedBackend]
) -> report_pb2.Result:
    sides = [watch.result(piece) for watch in watches]
    for side in sides:
        if side.run_seconds and piece.result.HasField("flops"):
            side.flops_per_second = piece.result.flops / side.run_seconds
            side.bytes_per_second = piece.result.bytes / side.run_seconds
    result = report_pb2.Result()
    result.CopyFrom(piece.result)
    result.MergeFrom(sides[0])
    for occurrence in result.occurrences:
        occurrence.status = result.status
    if len(sides) > 1:
        result.against.CopyFrom(sides[1])
    if len(sides) > 1 and all(side.HasField("run_seconds") for side in sides):
        # Within a model an op is not called by itself, so a dearer call is nothing to be won.
        own, other = (
            max(0, side.run_seconds - backend.call_seconds)
            for side, backend in zip(sides, backends, strict=True)
        )
        noise = sum(side.spread_seconds for side in sides) / 2
        result.seconds_to_win = result.count * (own - other) if own - other > noise else 0
    return result


def _merged(models: Sequence[report_pb2.Result]) -> list[report_pb2.Result]:
    """Merge the results of identical models, leaving one for each distinct model."""
    distinct: dict[str, report_pb2.Result] = {}
    for model in models:
        if first := distinct.get(model.id):
            first.occurrences.extend(model.occurrences)
            if first.HasField("seconds_to_win"):
                first.seconds_to_win += first.seconds_to_win / first.count
            first.count += 1
        else:
            distinct[model.id] = report_pb2.Result.FromString(model.SerializeToString())
    return list(distinct.values())


def _layer_times(work: Workloads, results: Sequence[report_pb2.Result]) -> list[report_pb2.LayerTime]:
    layers = {key: report_pb2.LayerTime(model=key[0], name=key[1]) for key in work.layers}
    for result in results:
        for own in (own for own in result.occurrences if own.layer and own.count):
            layer = layers[own.model, own.layer]
            layer.seconds += own.count * result.run_seconds
            if result.HasField("against"):
                layer.against_seconds += own.count * result.against.run_seconds
            sides = [result, result.against] if result.HasField("against") else [result]
            layer.untimed += not all(side.HasField("run_seconds") for side in sides)
    return list(layers.values())
