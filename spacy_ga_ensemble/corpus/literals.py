"""Lists and dictionaries as Python prints them. They are parsed, and never run."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from spacy_ga_ensemble.corpus.limits import MAX_PYTHON_LENGTH
from spacy_ga_ensemble.corpus.source import SourceFile

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# numpy puts no commas between the items of an array.
_ITEM = re.compile(rf"{_STRING}|-?\d+")
_ARRAY = re.compile(rf"\[(?:\s*+(?:{_STRING}|-?\d++))*+\s*\]")
_STARTS_VALUE = re.compile(r"\s*(?:```\w*\s*)?(?=[\[{]|\(\s*[\d'\"(])")
# What numpy wraps around a value when it prints one.
_WRAPPER = re.compile(r"array|float\d*|int\d*|str_")
_CONSTANTS = {"nan": None, "null": None, "true": True, "false": False}
_FAILURES = (ValueError, SyntaxError, RecursionError, MemoryError)


def python_values(source: SourceFile) -> Iterator[tuple[int, Any]]:
    """Each value of a file with its line, or each item if the file is one list."""
    if len(source.text) > MAX_PYTHON_LENGTH:
        raise source.error(
            f"this is past the limit of {MAX_PYTHON_LENGTH:,} characters for Python "
            "literals. Save it as JSON."
        )
    line = None
    try:
        body = _parsed(source.text).body
        kept = (x for x in body if not isinstance(x, ast.Import | ast.ImportFrom))
        nodes = [x.value if isinstance(x, ast.Expr | ast.Assign) else x for x in kept]
        if len(nodes) == 1 and isinstance(nodes[0], ast.List):
            nodes = list(nodes[0].elts)
        for node in nodes:
            line = node.lineno
            yield line, _value(node)
    except _FAILURES as error:
        problem = getattr(error, "msg", None) or str(error) or "it is nested too deeply"
        raise source.error(
            f"not a valid Python literal: {problem.rstrip('?.')}.",
            getattr(error, "lineno", line),
        ) from None


def starts_value(cell: str) -> bool:
    return _STARTS_VALUE.match(cell) is not None


def decoded(cell: str) -> Any:
    """The list or dictionary that a string spells, or else the string itself."""
    start = _STARTS_VALUE.match(cell)
    if not start:
        return cell
    code = cell[start.end() :].rstrip().removesuffix("```").rstrip()
    try:
        return json.loads(code)
    except _FAILURES:
        if _ARRAY.fullmatch(code):
            code = f"[{','.join(_ITEM.findall(code))}]"
    try:
        match _parsed(code).body if len(code) <= MAX_PYTHON_LENGTH else None:
            case [ast.Expr(value=node)]:
                return _value(node)
    except _FAILURES:
        pass
    return cell


def _parsed(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # of backslashes in users' text
        return ast.parse(code)


def _value(node: ast.AST | None) -> Any:
    """What JSON would hold. `ast.literal_eval` refuses the way that numpy prints."""
    match node:
        case ast.Constant(value=int(number)) if number.bit_length() > 64:
            raise ValueError("a number is too long")
        case ast.Constant(value=str() | int() | float() | None as constant):
            return constant
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {
                str(_value(k)): _value(v) for k, v in zip(keys, values, strict=True)
            }
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
            return -_value(node.operand)
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.Call(
            func=ast.Name(id=name) | ast.Attribute(attr=name), args=[inner]
        ) if _WRAPPER.fullmatch(name):
            return _value(inner)
    raise ValueError("it holds code, and only plain values are read")
