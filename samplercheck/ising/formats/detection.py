"""Detects the format of a model file, parses it, and applies the inverse temperature."""

import math
import re
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from samplercheck.core.errors import InputError
from samplercheck.core.files import FilePath, decode_text
from samplercheck.ising.formats.json_reader import read_dimod_model, read_json_model
from samplercheck.ising.formats.term_builder import INTEGER_PATTERN, ModelFile
from samplercheck.ising.formats.text_readers import VARTYPE_PATTERN, read_coo, read_gset, read_uai
from samplercheck.ising.model import IsingModel, validate_model_size

MODEL_FORMATS = ("json", "uai", "dimod", "coo", "gset")
_CONTENT_LINE = re.compile(r"^[^\S\n]*([^#\s].*)", re.MULTILINE)


def validate_beta_usage(beta: float | None, *files: ModelFile) -> None:
    """Raise InputError if `beta` is set although none of `files` uses it."""
    if beta is not None and all(file.beta is None for file in files):
        raise InputError("--beta is for dimod, COO and Gset files. Our JSON and UAI already include the temperature.")


def parse_model(content: bytes, path: FilePath, *, beta: float | None = None, format: str | None = None) -> ModelFile:
    """Parse `content`, the bytes of the model file at `path`.

    `format` is detected if it is None. dimod, COO and Gset files contain energies and require the inverse
    temperature `beta`; the other formats ignore it.

    Raises:
        InputError: `content`, `beta` or `format` is invalid, or a required `beta` is missing.
    """
    if format is not None and format not in MODEL_FORMATS:
        raise InputError(f"unknown model format {format!r}. Choose from {', '.join(MODEL_FORMATS)}.")
    _validate_beta(beta)
    text = decode_text(content, path)
    try:
        # Overflow gives infinity, which `IsingModel.of` rejects with the name of the parameter.
        with np.errstate(over="ignore", invalid="ignore"):
            model_file = _parse_text(text, format or _detect_format(text, Path(path)), format is None)
            if model_file.format in ("json", "uai"):
                return model_file
            if beta is None:
                raise InputError(
                    f"a {model_file.format} file has no temperature. Give --beta: p is exp(-beta * energy)."
                )
            return _apply_beta(model_file, beta)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: the JSON is nested too deeply") from error


def convert_dimod_model(bqm: Any, beta: float | None) -> ModelFile:
    """Return what `parse_model` returns for a file of the dimod model `bqm`. Its labels need not be serializable."""
    _validate_beta(beta)
    if beta is None:
        raise InputError("a dimod model has no temperature. Give beta: p is exp(-beta * energy).")
    validate_model_size(bqm.num_variables, bqm.num_interactions)
    # These are the arguments of dimod's serializer, so the terms are summed in the same order as for a file.
    fields, (heads, tails, couplings), _, labels = bqm.to_numpy_vectors(
        sort_indices=True, sort_labels=True, return_labels=True
    )
    document = {
        "variable_labels": [label.item() if isinstance(label, np.generic) else label for label in labels],
        "variable_type": bqm.vartype.name,
        "linear_biases": fields.astype(float).tolist(),
        "quadratic_head": heads.tolist(),
        "quadratic_tail": tails.tolist(),
        "quadratic_biases": couplings.astype(float).tolist(),
    }
    with np.errstate(over="ignore", invalid="ignore"):
        return _apply_beta(read_dimod_model(document), beta)


def _validate_beta(beta: float | None) -> None:
    if beta is not None and not (isinstance(beta, Real) and 0 <= float(beta) < math.inf):
        raise InputError(f"beta must be a finite number, 0 or more, not {beta}")


def _apply_beta(model_file: ModelFile, beta: float) -> ModelFile:
    energy, beta = model_file.model, float(beta)
    model = IsingModel.of(energy.n, energy.edges, -beta * energy.couplings, -beta * energy.fields)
    return model_file._replace(model=model, beta=beta)


def _detect_format(text: str, path: Path) -> str:
    first_line = _CONTENT_LINE.search(text)
    if first_line is None:
        raise InputError("the file contains no model")
    tokens = first_line[1].split(maxsplit=3)
    if tokens[0].startswith(("{", "[")):
        return "json"
    if tokens[0].upper() in ("MARKOV", "BAYES"):
        return "uai"
    if VARTYPE_PATTERN.search(text) or ".coo" in map(str.lower, path.suffixes):
        return "coo"
    if INTEGER_PATTERN.fullmatch(tokens[0]) and len(tokens) in (2, 3):
        return "gset" if len(tokens) == 2 else "coo"
    line_number = text.count("\n", 0, first_line.start(1)) + 1
    raise InputError(f"line {line_number}: {first_line[1][:40]!r} does not begin a JSON, UAI, COO or Gset model")


def _parse_text(text: str, format: str, is_detected: bool) -> ModelFile:
    if format == "coo":
        return read_coo(text)
    if format in ("uai", "gset"):
        return ModelFile(read_uai(text) if format == "uai" else read_gset(text), format)
    return read_json_model(text, format, is_detected)
