from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Manifest(_message.Message):
    __slots__ = ("format_version", "bundles", "models", "failures")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    BUNDLES_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    bundles: _containers.RepeatedCompositeFieldContainer[Bundle]
    models: _containers.RepeatedCompositeFieldContainer[Model]
    failures: _containers.RepeatedCompositeFieldContainer[Failure]
    def __init__(self, format_version: _Optional[int] = ..., bundles: _Optional[_Iterable[_Union[Bundle, _Mapping]]] = ..., models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ..., failures: _Optional[_Iterable[_Union[Failure, _Mapping]]] = ...) -> None: ...

class Bundle(_message.Message):
    __slots__ = ("id", "op_name", "occurrences", "module_file", "argument_types", "result_types", "has_side_effects", "custom_call_targets", "has_collectives", "devices", "data", "data_note", "data_occurrence", "edge_case", "failed_edge_cases", "element_type", "edge_cases")
    class Data(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        NONE: _ClassVar[Bundle.Data]
        FROM_MODEL: _ClassVar[Bundle.Data]
        GENERATED: _ClassVar[Bundle.Data]
    NONE: Bundle.Data
    FROM_MODEL: Bundle.Data
    GENERATED: Bundle.Data
    ID_FIELD_NUMBER: _ClassVar[int]
    OP_NAME_FIELD_NUMBER: _ClassVar[int]
    OCCURRENCES_FIELD_NUMBER: _ClassVar[int]
    MODULE_FILE_FIELD_NUMBER: _ClassVar[int]
    ARGUMENT_TYPES_FIELD_NUMBER: _ClassVar[int]
    RESULT_TYPES_FIELD_NUMBER: _ClassVar[int]
    HAS_SIDE_EFFECTS_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_CALL_TARGETS_FIELD_NUMBER: _ClassVar[int]
    HAS_COLLECTIVES_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DATA_NOTE_FIELD_NUMBER: _ClassVar[int]
    DATA_OCCURRENCE_FIELD_NUMBER: _ClassVar[int]
    EDGE_CASE_FIELD_NUMBER: _ClassVar[int]
    FAILED_EDGE_CASES_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    EDGE_CASES_FIELD_NUMBER: _ClassVar[int]
    id: str
    op_name: str
    occurrences: _containers.RepeatedCompositeFieldContainer[Occurrence]
    module_file: str
    argument_types: _containers.RepeatedScalarFieldContainer[str]
    result_types: _containers.RepeatedScalarFieldContainer[str]
    has_side_effects: bool
    custom_call_targets: _containers.RepeatedScalarFieldContainer[str]
    has_collectives: bool
    devices: int
    data: Bundle.Data
    data_note: str
    data_occurrence: int
    edge_case: str
    failed_edge_cases: _containers.RepeatedScalarFieldContainer[str]
    element_type: str
    edge_cases: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., op_name: _Optional[str] = ..., occurrences: _Optional[_Iterable[_Union[Occurrence, _Mapping]]] = ..., module_file: _Optional[str] = ..., argument_types: _Optional[_Iterable[str]] = ..., result_types: _Optional[_Iterable[str]] = ..., has_side_effects: bool = ..., custom_call_targets: _Optional[_Iterable[str]] = ..., has_collectives: bool = ..., devices: _Optional[int] = ..., data: _Optional[_Union[Bundle.Data, str]] = ..., data_note: _Optional[str] = ..., data_occurrence: _Optional[int] = ..., edge_case: _Optional[str] = ..., failed_edge_cases: _Optional[_Iterable[str]] = ..., element_type: _Optional[str] = ..., edge_cases: _Optional[_Iterable[str]] = ...) -> None: ...

class Occurrence(_message.Message):
    __slots__ = ("model", "function", "op_id", "location", "index", "arguments", "results", "parent", "calls", "ops", "call_path")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    OP_ID_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    CALL_PATH_FIELD_NUMBER: _ClassVar[int]
    model: str
    function: str
    op_id: str
    location: str
    index: int
    arguments: _containers.RepeatedCompositeFieldContainer[Value]
    results: _containers.RepeatedScalarFieldContainer[int]
    parent: int
    calls: _containers.RepeatedScalarFieldContainer[str]
    ops: _containers.RepeatedCompositeFieldContainer[Op]
    call_path: _containers.RepeatedCompositeFieldContainer[Call]
    def __init__(self, model: _Optional[str] = ..., function: _Optional[str] = ..., op_id: _Optional[str] = ..., location: _Optional[str] = ..., index: _Optional[int] = ..., arguments: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., results: _Optional[_Iterable[int]] = ..., parent: _Optional[int] = ..., calls: _Optional[_Iterable[str]] = ..., ops: _Optional[_Iterable[_Union[Op, _Mapping]]] = ..., call_path: _Optional[_Iterable[_Union[Call, _Mapping]]] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("callee", "number")
    CALLEE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    callee: str
    number: int
    def __init__(self, callee: _Optional[str] = ..., number: _Optional[int] = ...) -> None: ...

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

class Value(_message.Message):
    __slots__ = ("kind", "index", "occurrence", "region", "function", "op_id")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNKNOWN: _ClassVar[Value.Kind]
        ARGUMENT: _ClassVar[Value.Kind]
        RESULT: _ClassVar[Value.Kind]
        CONSTANT: _ClassVar[Value.Kind]
        REGION_ARGUMENT: _ClassVar[Value.Kind]
    UNKNOWN: Value.Kind
    ARGUMENT: Value.Kind
    RESULT: Value.Kind
    CONSTANT: Value.Kind
    REGION_ARGUMENT: Value.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    OCCURRENCE_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    OP_ID_FIELD_NUMBER: _ClassVar[int]
    kind: Value.Kind
    index: int
    occurrence: int
    region: int
    function: str
    op_id: str
    def __init__(self, kind: _Optional[_Union[Value.Kind, str]] = ..., index: _Optional[int] = ..., occurrence: _Optional[int] = ..., region: _Optional[int] = ..., function: _Optional[str] = ..., op_id: _Optional[str] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("name", "entry", "results")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    entry: str
    results: _containers.RepeatedCompositeFieldContainer[Value]
    def __init__(self, name: _Optional[str] = ..., entry: _Optional[str] = ..., results: _Optional[_Iterable[_Union[Value, _Mapping]]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("model", "error")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    model: str
    error: str
    def __init__(self, model: _Optional[str] = ..., error: _Optional[str] = ...) -> None: ...
