from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Status(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UNKNOWN: _ClassVar[Status]
    PASSED: _ClassVar[Status]
    MISMATCH: _ClassVar[Status]
    COMPILE_ERROR: _ClassVar[Status]
    RUN_ERROR: _ClassVar[Status]
    CRASHED: _ClassVar[Status]
    TIMEOUT: _ClassVar[Status]
    SKIPPED: _ClassVar[Status]
    NOT_RUN: _ClassVar[Status]
UNKNOWN: Status
PASSED: Status
MISMATCH: Status
COMPILE_ERROR: Status
RUN_ERROR: Status
CRASHED: Status
TIMEOUT: Status
SKIPPED: Status
NOT_RUN: Status

class Report(_message.Message):
    __slots__ = ("format_version", "kind", "results", "backend", "flags", "failures", "created", "versions", "last_phase", "reference", "edge_cases", "dot_precision", "reference_notes", "functions", "baseline", "benchmark", "steps", "culprit", "culprit_steps", "culprit_parts", "culprit_ops", "culprit_bundle", "whole", "first_not_finite_on_backend", "first_not_finite_on_reference", "top_choices", "expected", "backend_against_expected", "is_ruined", "confirmed_by", "is_disputed", "steps_in_a_row", "culprit_edge_case", "culprit_passes", "culprit_passes_only_together", "passes_tried", "culprit_is_loop_itself", "before", "after", "devices", "culprit_mismatch", "backend_is_given", "fuzzing")
    class VersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    LAST_PHASE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    EDGE_CASES_FIELD_NUMBER: _ClassVar[int]
    DOT_PRECISION_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_NOTES_FIELD_NUMBER: _ClassVar[int]
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_STEPS_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_PARTS_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_OPS_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_BUNDLE_FIELD_NUMBER: _ClassVar[int]
    WHOLE_FIELD_NUMBER: _ClassVar[int]
    FIRST_NOT_FINITE_ON_BACKEND_FIELD_NUMBER: _ClassVar[int]
    FIRST_NOT_FINITE_ON_REFERENCE_FIELD_NUMBER: _ClassVar[int]
    TOP_CHOICES_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    BACKEND_AGAINST_EXPECTED_FIELD_NUMBER: _ClassVar[int]
    IS_RUINED_FIELD_NUMBER: _ClassVar[int]
    CONFIRMED_BY_FIELD_NUMBER: _ClassVar[int]
    IS_DISPUTED_FIELD_NUMBER: _ClassVar[int]
    STEPS_IN_A_ROW_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_EDGE_CASE_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_PASSES_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_PASSES_ONLY_TOGETHER_FIELD_NUMBER: _ClassVar[int]
    PASSES_TRIED_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_IS_LOOP_ITSELF_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    CULPRIT_MISMATCH_FIELD_NUMBER: _ClassVar[int]
    BACKEND_IS_GIVEN_FIELD_NUMBER: _ClassVar[int]
    FUZZING_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    kind: str
    results: _containers.RepeatedCompositeFieldContainer[Result]
    backend: str
    flags: _containers.RepeatedScalarFieldContainer[str]
    failures: _containers.RepeatedCompositeFieldContainer[Failure]
    created: str
    versions: _containers.ScalarMap[str, str]
    last_phase: str
    reference: str
    edge_cases: _containers.RepeatedScalarFieldContainer[str]
    dot_precision: str
    reference_notes: _containers.RepeatedScalarFieldContainer[str]
    functions: _containers.RepeatedCompositeFieldContainer[FunctionError]
    baseline: Comparison
    benchmark: Benchmark
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    culprit: str
    culprit_steps: _containers.RepeatedScalarFieldContainer[str]
    culprit_parts: _containers.RepeatedScalarFieldContainer[str]
    culprit_ops: _containers.RepeatedCompositeFieldContainer[Op]
    culprit_bundle: str
    whole: Step
    first_not_finite_on_backend: str
    first_not_finite_on_reference: str
    top_choices: _containers.RepeatedCompositeFieldContainer[TopChoices]
    expected: Step
    backend_against_expected: Error
    is_ruined: bool
    confirmed_by: str
    is_disputed: bool
    steps_in_a_row: Status
    culprit_edge_case: str
    culprit_passes: _containers.RepeatedScalarFieldContainer[str]
    culprit_passes_only_together: bool
    passes_tried: int
    culprit_is_loop_itself: bool
    before: str
    after: str
    devices: int
    culprit_mismatch: Mismatch
    backend_is_given: bool
    fuzzing: Fuzzing
    def __init__(self, format_version: _Optional[int] = ..., kind: _Optional[str] = ..., results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., backend: _Optional[str] = ..., flags: _Optional[_Iterable[str]] = ..., failures: _Optional[_Iterable[_Union[Failure, _Mapping]]] = ..., created: _Optional[str] = ..., versions: _Optional[_Mapping[str, str]] = ..., last_phase: _Optional[str] = ..., reference: _Optional[str] = ..., edge_cases: _Optional[_Iterable[str]] = ..., dot_precision: _Optional[str] = ..., reference_notes: _Optional[_Iterable[str]] = ..., functions: _Optional[_Iterable[_Union[FunctionError, _Mapping]]] = ..., baseline: _Optional[_Union[Comparison, _Mapping]] = ..., benchmark: _Optional[_Union[Benchmark, _Mapping]] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., culprit: _Optional[str] = ..., culprit_steps: _Optional[_Iterable[str]] = ..., culprit_parts: _Optional[_Iterable[str]] = ..., culprit_ops: _Optional[_Iterable[_Union[Op, _Mapping]]] = ..., culprit_bundle: _Optional[str] = ..., whole: _Optional[_Union[Step, _Mapping]] = ..., first_not_finite_on_backend: _Optional[str] = ..., first_not_finite_on_reference: _Optional[str] = ..., top_choices: _Optional[_Iterable[_Union[TopChoices, _Mapping]]] = ..., expected: _Optional[_Union[Step, _Mapping]] = ..., backend_against_expected: _Optional[_Union[Error, _Mapping]] = ..., is_ruined: bool = ..., confirmed_by: _Optional[str] = ..., is_disputed: bool = ..., steps_in_a_row: _Optional[_Union[Status, str]] = ..., culprit_edge_case: _Optional[str] = ..., culprit_passes: _Optional[_Iterable[str]] = ..., culprit_passes_only_together: bool = ..., passes_tried: _Optional[int] = ..., culprit_is_loop_itself: bool = ..., before: _Optional[str] = ..., after: _Optional[str] = ..., devices: _Optional[int] = ..., culprit_mismatch: _Optional[_Union[Mismatch, _Mapping]] = ..., backend_is_given: bool = ..., fuzzing: _Optional[_Union[Fuzzing, _Mapping]] = ...) -> None: ...

class Fuzzing(_message.Message):
    __slots__ = ("seed", "programs", "passed", "seconds", "dismissed", "unsupported", "models")
    SEED_FIELD_NUMBER: _ClassVar[int]
    PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    DISMISSED_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    seed: str
    programs: int
    passed: int
    seconds: float
    dismissed: int
    unsupported: _containers.RepeatedCompositeFieldContainer[Unsupported]
    models: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, seed: _Optional[str] = ..., programs: _Optional[int] = ..., passed: _Optional[int] = ..., seconds: _Optional[float] = ..., dismissed: _Optional[int] = ..., unsupported: _Optional[_Iterable[_Union[Unsupported, _Mapping]]] = ..., models: _Optional[_Iterable[str]] = ...) -> None: ...

class Unsupported(_message.Message):
    __slots__ = ("features", "message")
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedScalarFieldContainer[str]
    message: str
    def __init__(self, features: _Optional[_Iterable[str]] = ..., message: _Optional[str] = ...) -> None: ...

class FunctionError(_message.Message):
    __slots__ = ("op_name", "element_type", "max_ulps")
    OP_NAME_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    MAX_ULPS_FIELD_NUMBER: _ClassVar[int]
    op_name: str
    element_type: str
    max_ulps: float
    def __init__(self, op_name: _Optional[str] = ..., element_type: _Optional[str] = ..., max_ulps: _Optional[float] = ...) -> None: ...

class Benchmark(_message.Message):
    __slots__ = ("by", "backends", "models", "layers", "total_seconds", "host")
    BY_FIELD_NUMBER: _ClassVar[int]
    BACKENDS_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    by: str
    backends: _containers.RepeatedCompositeFieldContainer[TimedBackend]
    models: _containers.RepeatedCompositeFieldContainer[Result]
    layers: _containers.RepeatedCompositeFieldContainer[LayerTime]
    total_seconds: float
    host: str
    def __init__(self, by: _Optional[str] = ..., backends: _Optional[_Iterable[_Union[TimedBackend, _Mapping]]] = ..., models: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., layers: _Optional[_Iterable[_Union[LayerTime, _Mapping]]] = ..., total_seconds: _Optional[float] = ..., host: _Optional[str] = ...) -> None: ...

class TimedBackend(_message.Message):
    __slots__ = ("name", "includes", "call_seconds", "peak_flops", "peak_type", "peak_bytes", "peak_cached_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    INCLUDES_FIELD_NUMBER: _ClassVar[int]
    CALL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PEAK_FLOPS_FIELD_NUMBER: _ClassVar[int]
    PEAK_TYPE_FIELD_NUMBER: _ClassVar[int]
    PEAK_BYTES_FIELD_NUMBER: _ClassVar[int]
    PEAK_CACHED_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    includes: str
    call_seconds: float
    peak_flops: float
    peak_type: str
    peak_bytes: float
    peak_cached_bytes: float
    def __init__(self, name: _Optional[str] = ..., includes: _Optional[str] = ..., call_seconds: _Optional[float] = ..., peak_flops: _Optional[float] = ..., peak_type: _Optional[str] = ..., peak_bytes: _Optional[float] = ..., peak_cached_bytes: _Optional[float] = ...) -> None: ...

class LayerTime(_message.Message):
    __slots__ = ("model", "name", "seconds", "against_seconds", "untimed")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    AGAINST_SECONDS_FIELD_NUMBER: _ClassVar[int]
    UNTIMED_FIELD_NUMBER: _ClassVar[int]
    model: str
    name: str
    seconds: float
    against_seconds: float
    untimed: int
    def __init__(self, model: _Optional[str] = ..., name: _Optional[str] = ..., seconds: _Optional[float] = ..., against_seconds: _Optional[float] = ..., untimed: _Optional[int] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ("name", "created", "compared", "changes", "notes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    COMPARED_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    created: str
    compared: int
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., created: _Optional[str] = ..., compared: _Optional[int] = ..., changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("kind", "name", "id", "location", "detail", "before", "after", "is_regression")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        OTHER: _ClassVar[Change.Kind]
        NEW_FAILURE: _ClassVar[Change.Kind]
        NO_LONGER_JUDGED: _ClassVar[Change.Kind]
        LARGER_ERROR: _ClassVar[Change.Kind]
        SLOWER: _ClassVar[Change.Kind]
        FIXED: _ClassVar[Change.Kind]
        SMALLER_ERROR: _ClassVar[Change.Kind]
        FASTER: _ClassVar[Change.Kind]
        ADDED: _ClassVar[Change.Kind]
        REMOVED: _ClassVar[Change.Kind]
    OTHER: Change.Kind
    NEW_FAILURE: Change.Kind
    NO_LONGER_JUDGED: Change.Kind
    LARGER_ERROR: Change.Kind
    SLOWER: Change.Kind
    FIXED: Change.Kind
    SMALLER_ERROR: Change.Kind
    FASTER: Change.Kind
    ADDED: Change.Kind
    REMOVED: Change.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    IS_REGRESSION_FIELD_NUMBER: _ClassVar[int]
    kind: Change.Kind
    name: str
    id: str
    location: str
    detail: str
    before: float
    after: float
    is_regression: bool
    def __init__(self, kind: _Optional[_Union[Change.Kind, str]] = ..., name: _Optional[str] = ..., id: _Optional[str] = ..., location: _Optional[str] = ..., detail: _Optional[str] = ..., before: _Optional[float] = ..., after: _Optional[float] = ..., is_regression: bool = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("name", "status", "message", "isolated", "accumulated", "noise", "accumulated_noise", "id", "op_count", "failed_edge_cases", "edge_runs", "stored_dtypes", "edge_failures")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    ISOLATED_FIELD_NUMBER: _ClassVar[int]
    ACCUMULATED_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    ACCUMULATED_NOISE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    OP_COUNT_FIELD_NUMBER: _ClassVar[int]
    FAILED_EDGE_CASES_FIELD_NUMBER: _ClassVar[int]
    EDGE_RUNS_FIELD_NUMBER: _ClassVar[int]
    STORED_DTYPES_FIELD_NUMBER: _ClassVar[int]
    EDGE_FAILURES_FIELD_NUMBER: _ClassVar[int]
    name: str
    status: Status
    message: str
    isolated: Error
    accumulated: Error
    noise: Error
    accumulated_noise: Error
    id: str
    op_count: int
    failed_edge_cases: _containers.RepeatedScalarFieldContainer[str]
    edge_runs: int
    stored_dtypes: _containers.RepeatedScalarFieldContainer[str]
    edge_failures: _containers.RepeatedCompositeFieldContainer[Run]
    def __init__(self, name: _Optional[str] = ..., status: _Optional[_Union[Status, str]] = ..., message: _Optional[str] = ..., isolated: _Optional[_Union[Error, _Mapping]] = ..., accumulated: _Optional[_Union[Error, _Mapping]] = ..., noise: _Optional[_Union[Error, _Mapping]] = ..., accumulated_noise: _Optional[_Union[Error, _Mapping]] = ..., id: _Optional[str] = ..., op_count: _Optional[int] = ..., failed_edge_cases: _Optional[_Iterable[str]] = ..., edge_runs: _Optional[int] = ..., stored_dtypes: _Optional[_Iterable[str]] = ..., edge_failures: _Optional[_Iterable[_Union[Run, _Mapping]]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("relative_error", "typical_error", "max_abs_error", "not_finite")
    RELATIVE_ERROR_FIELD_NUMBER: _ClassVar[int]
    TYPICAL_ERROR_FIELD_NUMBER: _ClassVar[int]
    MAX_ABS_ERROR_FIELD_NUMBER: _ClassVar[int]
    NOT_FINITE_FIELD_NUMBER: _ClassVar[int]
    relative_error: float
    typical_error: float
    max_abs_error: float
    not_finite: int
    def __init__(self, relative_error: _Optional[float] = ..., typical_error: _Optional[float] = ..., max_abs_error: _Optional[float] = ..., not_finite: _Optional[int] = ...) -> None: ...

class TopChoices(_message.Message):
    __slots__ = ("result", "rows", "agreeing", "name")
    RESULT_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    AGREEING_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    result: int
    rows: int
    agreeing: int
    name: str
    def __init__(self, result: _Optional[int] = ..., rows: _Optional[int] = ..., agreeing: _Optional[int] = ..., name: _Optional[str] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("id", "op_name", "status", "message", "phase", "stderr", "max_abs_error", "max_rel_error", "pcc", "seconds", "element_type", "occurrences", "known_failure", "generated_inputs", "inputs_hash", "cause_in_stderr", "expected_hash", "runs", "failed_occurrence", "failed_edge_cases", "weakness", "tolerance", "custom_call_targets", "mismatch", "confirmed_by", "max_ulps", "is_disputed", "compiler_memory", "optimized_file", "passes", "passes_only_together", "passes_tried", "result_element_type", "run_seconds", "spread_seconds", "timed_runs", "round_seconds", "compile_seconds", "flops", "bytes", "flops_per_second", "bytes_per_second", "count", "share", "against", "seconds_to_win", "sum_seconds", "signature")
    class CompilerMemoryEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    OP_NAME_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    MAX_ABS_ERROR_FIELD_NUMBER: _ClassVar[int]
    MAX_REL_ERROR_FIELD_NUMBER: _ClassVar[int]
    PCC_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    OCCURRENCES_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FAILURE_FIELD_NUMBER: _ClassVar[int]
    GENERATED_INPUTS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_HASH_FIELD_NUMBER: _ClassVar[int]
    CAUSE_IN_STDERR_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_HASH_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    FAILED_OCCURRENCE_FIELD_NUMBER: _ClassVar[int]
    FAILED_EDGE_CASES_FIELD_NUMBER: _ClassVar[int]
    WEAKNESS_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_CALL_TARGETS_FIELD_NUMBER: _ClassVar[int]
    MISMATCH_FIELD_NUMBER: _ClassVar[int]
    CONFIRMED_BY_FIELD_NUMBER: _ClassVar[int]
    MAX_ULPS_FIELD_NUMBER: _ClassVar[int]
    IS_DISPUTED_FIELD_NUMBER: _ClassVar[int]
    COMPILER_MEMORY_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZED_FILE_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    PASSES_ONLY_TOGETHER_FIELD_NUMBER: _ClassVar[int]
    PASSES_TRIED_FIELD_NUMBER: _ClassVar[int]
    RESULT_ELEMENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    RUN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SPREAD_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TIMED_RUNS_FIELD_NUMBER: _ClassVar[int]
    ROUND_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COMPILE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FLOPS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    FLOPS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    AGAINST_FIELD_NUMBER: _ClassVar[int]
    SECONDS_TO_WIN_FIELD_NUMBER: _ClassVar[int]
    SUM_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    id: str
    op_name: str
    status: Status
    message: str
    phase: str
    stderr: str
    max_abs_error: float
    max_rel_error: float
    pcc: float
    seconds: float
    element_type: str
    occurrences: _containers.RepeatedCompositeFieldContainer[Occurrence]
    known_failure: bool
    generated_inputs: bool
    inputs_hash: str
    cause_in_stderr: bool
    expected_hash: str
    runs: _containers.RepeatedCompositeFieldContainer[Run]
    failed_occurrence: int
    failed_edge_cases: _containers.RepeatedScalarFieldContainer[str]
    weakness: str
    tolerance: str
    custom_call_targets: _containers.RepeatedScalarFieldContainer[str]
    mismatch: Mismatch
    confirmed_by: str
    max_ulps: float
    is_disputed: bool
    compiler_memory: _containers.ScalarMap[str, float]
    optimized_file: str
    passes: _containers.RepeatedScalarFieldContainer[str]
    passes_only_together: bool
    passes_tried: int
    result_element_type: str
    run_seconds: float
    spread_seconds: float
    timed_runs: int
    round_seconds: _containers.RepeatedScalarFieldContainer[float]
    compile_seconds: float
    flops: float
    bytes: float
    flops_per_second: float
    bytes_per_second: float
    count: float
    share: float
    against: Result
    seconds_to_win: float
    sum_seconds: float
    signature: str
    def __init__(self, id: _Optional[str] = ..., op_name: _Optional[str] = ..., status: _Optional[_Union[Status, str]] = ..., message: _Optional[str] = ..., phase: _Optional[str] = ..., stderr: _Optional[str] = ..., max_abs_error: _Optional[float] = ..., max_rel_error: _Optional[float] = ..., pcc: _Optional[float] = ..., seconds: _Optional[float] = ..., element_type: _Optional[str] = ..., occurrences: _Optional[_Iterable[_Union[Occurrence, _Mapping]]] = ..., known_failure: bool = ..., generated_inputs: bool = ..., inputs_hash: _Optional[str] = ..., cause_in_stderr: bool = ..., expected_hash: _Optional[str] = ..., runs: _Optional[_Iterable[_Union[Run, _Mapping]]] = ..., failed_occurrence: _Optional[int] = ..., failed_edge_cases: _Optional[_Iterable[str]] = ..., weakness: _Optional[str] = ..., tolerance: _Optional[str] = ..., custom_call_targets: _Optional[_Iterable[str]] = ..., mismatch: _Optional[_Union[Mismatch, _Mapping]] = ..., confirmed_by: _Optional[str] = ..., max_ulps: _Optional[float] = ..., is_disputed: bool = ..., compiler_memory: _Optional[_Mapping[str, float]] = ..., optimized_file: _Optional[str] = ..., passes: _Optional[_Iterable[str]] = ..., passes_only_together: bool = ..., passes_tried: _Optional[int] = ..., result_element_type: _Optional[str] = ..., run_seconds: _Optional[float] = ..., spread_seconds: _Optional[float] = ..., timed_runs: _Optional[int] = ..., round_seconds: _Optional[_Iterable[float]] = ..., compile_seconds: _Optional[float] = ..., flops: _Optional[float] = ..., bytes: _Optional[float] = ..., flops_per_second: _Optional[float] = ..., bytes_per_second: _Optional[float] = ..., count: _Optional[float] = ..., share: _Optional[float] = ..., against: _Optional[_Union[Result, _Mapping]] = ..., seconds_to_win: _Optional[float] = ..., sum_seconds: _Optional[float] = ..., signature: _Optional[str] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ("status", "occurrence", "edge_case", "iterations", "message", "max_abs_error", "max_rel_error", "mismatch")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    OCCURRENCE_FIELD_NUMBER: _ClassVar[int]
    EDGE_CASE_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    MAX_ABS_ERROR_FIELD_NUMBER: _ClassVar[int]
    MAX_REL_ERROR_FIELD_NUMBER: _ClassVar[int]
    MISMATCH_FIELD_NUMBER: _ClassVar[int]
    status: Status
    occurrence: int
    edge_case: str
    iterations: _containers.RepeatedScalarFieldContainer[int]
    message: str
    max_abs_error: float
    max_rel_error: float
    mismatch: Mismatch
    def __init__(self, status: _Optional[_Union[Status, str]] = ..., occurrence: _Optional[int] = ..., edge_case: _Optional[str] = ..., iterations: _Optional[_Iterable[int]] = ..., message: _Optional[str] = ..., max_abs_error: _Optional[float] = ..., max_rel_error: _Optional[float] = ..., mismatch: _Optional[_Union[Mismatch, _Mapping]] = ...) -> None: ...

class Mismatch(_message.Message):
    __slots__ = ("result", "shape", "worst", "shares", "columns")
    RESULT_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    WORST_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    result: int
    shape: _containers.RepeatedScalarFieldContainer[int]
    worst: _containers.RepeatedCompositeFieldContainer[Element]
    shares: _containers.RepeatedScalarFieldContainer[float]
    columns: int
    def __init__(self, result: _Optional[int] = ..., shape: _Optional[_Iterable[int]] = ..., worst: _Optional[_Iterable[_Union[Element, _Mapping]]] = ..., shares: _Optional[_Iterable[float]] = ..., columns: _Optional[int] = ...) -> None: ...

class Element(_message.Message):
    __slots__ = ("index", "expected", "found", "allowed_error")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_ERROR_FIELD_NUMBER: _ClassVar[int]
    index: _containers.RepeatedScalarFieldContainer[int]
    expected: str
    found: str
    allowed_error: float
    def __init__(self, index: _Optional[_Iterable[int]] = ..., expected: _Optional[str] = ..., found: _Optional[str] = ..., allowed_error: _Optional[float] = ...) -> None: ...

class Occurrence(_message.Message):
    __slots__ = ("model", "function", "op_id", "location", "calls", "status", "ops", "count", "layer", "call_path")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    OP_ID_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    CALL_PATH_FIELD_NUMBER: _ClassVar[int]
    model: str
    function: str
    op_id: str
    location: str
    calls: _containers.RepeatedScalarFieldContainer[str]
    status: Status
    ops: _containers.RepeatedCompositeFieldContainer[Op]
    count: float
    layer: str
    call_path: _containers.RepeatedCompositeFieldContainer[Call]
    def __init__(self, model: _Optional[str] = ..., function: _Optional[str] = ..., op_id: _Optional[str] = ..., location: _Optional[str] = ..., calls: _Optional[_Iterable[str]] = ..., status: _Optional[_Union[Status, str]] = ..., ops: _Optional[_Iterable[_Union[Op, _Mapping]]] = ..., count: _Optional[float] = ..., layer: _Optional[str] = ..., call_path: _Optional[_Iterable[_Union[Call, _Mapping]]] = ...) -> None: ...

class Op(_message.Message):
    __slots__ = ("function", "op_id", "op_name", "location", "call_path")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    OP_ID_FIELD_NUMBER: _ClassVar[int]
    OP_NAME_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    CALL_PATH_FIELD_NUMBER: _ClassVar[int]
    function: str
    op_id: str
    op_name: str
    location: str
    call_path: _containers.RepeatedCompositeFieldContainer[Call]
    def __init__(self, function: _Optional[str] = ..., op_id: _Optional[str] = ..., op_name: _Optional[str] = ..., location: _Optional[str] = ..., call_path: _Optional[_Iterable[_Union[Call, _Mapping]]] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("callee", "number")
    CALLEE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    callee: str
    number: int
    def __init__(self, callee: _Optional[str] = ..., number: _Optional[int] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("model", "error")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    model: str
    error: str
    def __init__(self, model: _Optional[str] = ..., error: _Optional[str] = ...) -> None: ...
