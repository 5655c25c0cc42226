"""Measures samplercheck's overhead in a CMSGen call, and the built-in `sts` against the STS program.

    python benchmarks/samplers.py FORMULA... [--cmsgen PATH] [--sts PATH]

Every figure is a ratio of CPU times, taken in alternating calls of one run.
"""

import argparse
import time
from pathlib import Path

from samplercheck.engine.builder import read_problem
from samplercheck.engine.sampler_handles import build_sampler_handle
from samplercheck.records.settings import Settings
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.subprocesses import get_child_cpu_seconds
from samplercheck.runtime.task_runner import Deadline, TaskRunner
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.registry import build_adapter
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.session.client import SamplerClient
from samplercheck.session.comparison import create_standalone_comparison


class SamplerTimer:
    """Accumulates the CPU time of this process and of its children over validated calls of one sampler."""

    def __init__(self, problem, spec):
        request = Request(SamplerSpec.parse(spec), problem)
        self._handle = build_sampler_handle("test", request, build_adapter(request), Settings())
        self._client = SamplerClient(
            create_standalone_comparison(problem.dimensions, self._handle, problem.get_feature_function())
        )
        self._client.draw_calls(self._handle, (), [1])
        self.parent_seconds = self.child_seconds = self.row_count = 0

    def measure_call(self, seed):
        parent_start = time.process_time()
        child_start = get_child_cpu_seconds()
        self.row_count += self._client.draw_calls(self._handle, (), [seed]).shape[1]
        self.parent_seconds += time.process_time() - parent_start
        self.child_seconds += get_child_cpu_seconds() - child_start

    def format_microseconds_per_row(self, seconds):
        return f"{1e6 * seconds / self.row_count:.1f}"


def measure_samplers(problem, specs, call_count):
    timers = [SamplerTimer(problem, spec) for spec in specs]
    for seed in range(2, call_count + 2):
        for timer in timers:
            timer.measure_call(seed)
    return timers


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("formulas", nargs="+", type=Path)
    parser.add_argument("--cmsgen", help="the CMSGen program")
    parser.add_argument("--sts", help="the STS program, in the variant that projects")
    parser.add_argument("--calls", type=int, default=40)
    arguments = parser.parse_args()
    if not (arguments.cmsgen or arguments.sts):
        parser.error("give --cmsgen, --sts or both")
    for path in arguments.formulas:
        problem = read_problem(path, Settings(), TaskRunner(InProcessExecutor(), Deadline()))
        if arguments.cmsgen:
            [timer] = measure_samplers(problem, [f"cmsgen:binary={arguments.cmsgen}"], arguments.calls)
            total_seconds = timer.parent_seconds + timer.child_seconds
            row_time = timer.format_microseconds_per_row(total_seconds)
            print(f"{path.name}: CMSGen {row_time} us a sample, {timer.parent_seconds / total_seconds:.0%} overhead")
        if arguments.sts:
            builtin, program = measure_samplers(problem, ["sts", f"sts:binary={arguments.sts}"], arguments.calls)
            builtin_time = builtin.format_microseconds_per_row(builtin.parent_seconds)
            program_time = program.format_microseconds_per_row(program.child_seconds)
            speedup = program.child_seconds / builtin.parent_seconds
            print(f"{path.name}: sts {builtin_time} us a sample, STS {program_time} us: {speedup:.1f}x", flush=True)


if __name__ == "__main__":
    main()
