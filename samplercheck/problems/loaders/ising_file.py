"""Loads an Ising model from a JSON, UAI, dimod, COO or Gset file."""

from pathlib import Path

from samplercheck.core.files import FilePath
from samplercheck.problems.ising import IsingProblem, SourceFile
from samplercheck.problems.loaders.base import (
    LoadOptions,
    ProblemLoader,
    get_format_suffix,
    is_file_path,
    read_with_digest,
)

_SUFFIXES = (".json", ".uai", ".coo", ".gset")


class IsingFileLoader(ProblemLoader):
    """Accepts a path with the suffix of an Ising format, and any path if `format` is set."""

    def accepts_source(self, source: object, format: str | None) -> bool:
        return is_file_path(source) and (bool(format) or get_format_suffix(str(source)) in _SUFFIXES)

    def load_problem(self, source: FilePath, options: LoadOptions) -> IsingProblem:
        # Imported here, so that CNF audits start faster.
        from samplercheck.ising.formats.detection import parse_model, validate_beta_usage

        options.reject_sampling_set(str(source))
        content, sha256 = read_with_digest(source)
        model_file = parse_model(content, str(source), beta=options.beta, format=options.format)
        validate_beta_usage(options.beta, model_file)
        option_values = {"beta": options.beta, "format": options.format}
        arguments = [f"--{name}={value}" for name, value in option_values.items() if value is not None]
        return IsingProblem(
            str(source),
            sha256,
            model_file.model,
            labels=model_file.get_labels(),
            # Gset files number their vertices from 1.
            display_labels=range(1, model_file.model.n + 1) if model_file.format == "gset" else None,
            source_file=SourceFile(Path(source).name, content, arguments),
        )
