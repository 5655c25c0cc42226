"""Loads an Ising model from an `IsingModel` or a dimod binary quadratic model."""

import sys
from typing import TYPE_CHECKING, Any

from samplercheck.core.errors import InputError
from samplercheck.problems.ising import IsingProblem
from samplercheck.problems.loaders.base import LoadOptions, ProblemLoader

if TYPE_CHECKING:
    from samplercheck.ising.formats.term_builder import ModelFile

_DISPLAY_NAME = "<model>"
_MODEL_CLASSES = {"samplercheck.ising.model": "IsingModel", "dimod": "BinaryQuadraticModel"}


def is_model_object(source: object) -> bool:
    # An instance implies that its module is loaded, so neither module need be imported here.
    return any(
        isinstance(source, getattr(sys.modules.get(module_name), class_name, ()))
        for module_name, class_name in _MODEL_CLASSES.items()
    )


def convert_model_object(source: Any, beta: float | None) -> "ModelFile":
    """Return a validated copy of `source`. Only a dimod model uses `beta`. Raises InputError if either is invalid."""
    from samplercheck.ising.formats.detection import convert_dimod_model
    from samplercheck.ising.formats.term_builder import ModelFile
    from samplercheck.ising.model import IsingModel

    if isinstance(source, IsingModel):
        # The constructor, unlike `of`, neither validates the edges nor puts them in canonical form.
        return ModelFile(IsingModel.of(source.n, source.edges, source.couplings, source.fields), "")
    return convert_dimod_model(source, beta)


class IsingObjectLoader(ProblemLoader):
    def accepts_source(self, source: object, format: str | None) -> bool:
        return is_model_object(source)

    def load_problem(self, source: Any, options: LoadOptions) -> IsingProblem:
        options.reject_sampling_set(_DISPLAY_NAME)
        if options.format is not None:
            raise InputError("format is for files, and this model is an object")
        model_file = convert_model_object(source, options.beta)
        if options.beta is not None and model_file.beta is None:
            raise InputError("beta is for dimod models. An IsingModel already includes the temperature.")
        return IsingProblem(_DISPLAY_NAME, model_file.model.digest, model_file.model, labels=model_file.labels)
