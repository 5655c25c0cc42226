"""Imported by each worker as it starts, so that these imports overlap those of the main process."""

import samplercheck.cnf.ddnnf.compiler
import samplercheck.core.jit.numba_backend  # noqa: F401
