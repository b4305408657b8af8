"""Running a graph on ONNX Runtime."""

from typing import Any

from spacy_ga_ensemble.encoding.extra import library


def session_of(graph: bytes) -> Any:
    """It has no threads of its own, so it survives a fork. Callers bring theirs."""
    runtime = library("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # The graphs are fused by hand, and the runtime's further fusions are slower.
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.enable_mem_pattern = False  # it would keep a plan for every batch's shape
    options.log_severity_level = 4  # errors are raised, and need no printing too
    return runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
