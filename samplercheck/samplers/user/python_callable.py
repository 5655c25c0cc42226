"""`py:module:name`, or an object: a Python sampler or any dimod sampler. It runs in a process of its own if it can."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from samplercheck.core.column_map import ColumnMap
from samplercheck.core.errors import InputError, SampleFormatError
from samplercheck.core.integer_parser import ParsedIntegers
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.records.tv import IN_MEMORY_VERSION
from samplercheck.runtime.isolation import ChildExitError, IsolatedFunction
from samplercheck.runtime.local_function import LocalFunction
from samplercheck.runtime.worker_main import propagate_external_kill
from samplercheck.samplers.adapter import About, Adapter, Request, compute_default_batch_size
from samplercheck.samplers.formats.parsers import build_rows_from_literals, build_value_table
from samplercheck.samplers.object_specs import is_dimod_sampler
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.samplers.spec_files import compute_content_version
from samplercheck.samplers.user.call_signature import declares_own_model, has_own_model
from samplercheck.samplers.user.module_loader import UserModule
from samplercheck.samplers.user.object_transfer import try_pickle_sampler
from samplercheck.samplers.user.python_invocation import PythonInvocation
from samplercheck.session.errors import SamplerCallError


class PythonSampler(Adapter):
    about = About("Your Python function, or any dimod sampler", ising=True)

    @classmethod
    def list_files(cls, spec: SamplerSpec) -> list[Path]:
        if spec.source:
            return []
        return UserModule(_parse_spec(spec)[0], spec.directory).list_files()

    @classmethod
    def resolve_spec_paths(cls, spec: SamplerSpec, directory: Path) -> SamplerSpec:
        return spec.with_base_directory(directory)

    def __init__(self, request: Request) -> None:
        spec = request.spec
        self._input = request.problem.build_sampler_input()
        load_sampler: Callable[[], Any] | None
        if spec.source:
            sampler, name, options = spec.source.value, str(spec), dict[str, str]()
            load_sampler = try_pickle_sampler(sampler)
            self.version = IN_MEMORY_VERSION
            self.supports_conditioning = is_dimod_sampler(sampler) or not has_own_model(sampler)
        else:
            module_label, name, options = _parse_spec(spec)
            module = UserModule(module_label, spec.directory)
            load_sampler = functools.partial(module.import_attribute, name, module_label)
            self.version = compute_content_version(module.list_files())
            self.supports_conditioning = not declares_own_model(module.read_source(), name)
        spin_labels = request.ising().labels if self._input.supports_dimod else ()
        variable_names = request.problem.get_variable_names()
        invocation = PythonInvocation(
            load_sampler or (lambda: sampler), name, options, self._input, variable_names, spin_labels
        )
        self._call_sampler = IsolatedFunction(invocation) if load_sampler else LocalFunction(invocation)
        self.batch = compute_default_batch_size(request.problem.dimensions)

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        return self._input.draw_full_rows(subcube, count, lambda: self._run_sampler(subcube, count, seed))

    def _run_sampler(self, subcube: Subcube, count: int, seed: int) -> Rows:
        try:
            samples = self._call_sampler(subcube, count, seed)
        except ChildExitError as error:
            propagate_external_kill(error.exit_code)
            raise SamplerCallError(str(error), is_permanent=True) from None
        return _parse_rows(samples, self._input.get_column_map(subcube))


def _parse_spec(spec: SamplerSpec) -> tuple[str, str, dict[str, str]]:
    """Return the module name or path, the attribute name, and the options."""
    subject, options = spec.split_subject()
    module, _, name = (part.strip() for part in subject.rpartition(":"))
    if not module or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"expected py:package.module:name or py:path/file.py:name, found {spec}")
    return module, name, options.parse_options(None)


def _parse_rows(samples: Rows | ParsedIntegers, column_map: ColumnMap) -> Rows:
    """Parse rows of signed literals; or of Booleans, bits or spins, in the order of the sampling set."""
    if isinstance(samples, ParsedIntegers):
        try:
            table = build_value_table(samples, column_map)
            if table is None:
                return build_rows_from_literals(samples, column_map, "row")
        except SampleFormatError as error:
            raise SamplerCallError(f"returned bad samples: {error}") from None
    else:
        table = samples
    if table.shape[1] not in (column_map.column_count, column_map.variable_count):
        raise SamplerCallError(f"returned rows of Booleans that do not all have {column_map.column_count} values")
    return table if table.shape[1] == column_map.column_count else column_map.select_sampled_columns(table)
