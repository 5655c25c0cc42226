"""The part `survey` of benchmarks.speed: every command and the API, on inputs that were not used for tuning."""

import contextlib
import importlib.util
import re
import sys
import time

import samplercheck
from benchmarks import inputs
from benchmarks.measurement import EXAMPLES, format_resource_usage, measure_command, print_table
from samplercheck.cnf.random_cnf import RandomCnf
from samplercheck.records.tv import DISTANCE_TITLES
from samplercheck.reports.number_format import format_count

_TIMEOUT = 15
_HEADINGS = ["command", "samples", "seconds", "CPU seconds", "MB", "CPU outside the sampler"]


class Survey:
    """Each row has a label `group: command`. Only those that match `label_pattern` are measured."""

    def __init__(self, work_directory, seed, label_pattern):
        self.work_directory, self.seed, self.label_pattern = work_directory, seed, label_pattern
        self.rows = []
        self.small = self.write_input("3cnf20", RandomCnf(20, 70, seed=seed).generate_dimacs(60).decode())
        self.circuit = self.write_input("circuit26", inputs.generate_circuit_cnf(26, 400, seed))
        self.wide = self.write_input("features600", inputs.generate_feature_tree_cnf(600, seed))

    def write_input(self, name, text):
        (self.work_directory / name).write_text(text)
        return self.work_directory / name

    def run_all(self):
        self.measure_cnf()
        self.measure_large_cnf()
        self.measure_ising()
        if importlib.util.find_spec("uvl"):
            self.measure_feature_models()
        if importlib.util.find_spec("z3"):
            self.measure_fields()
        self.measure_searches()
        self.measure_api()
        print_table(f"Survey, with --timeout {_TIMEOUT}", _HEADINGS, self.rows)

    def measure_cnf(self):
        dense = self.write_input("3cnf50", RandomCnf(50, 175, seed=self.seed).generate_dimacs(60).decode())
        weighted = self.write_input("weighted22", inputs.generate_circuit_cnf(22, 300, self.seed, weighted=True))
        for path in self.small, dense, self.circuit:
            for test in "cmsgen", "sts", "waps":
                self.measure_audit("cnf", "tv", path, "--test", test)
        self.measure_audit("cnf", "tv", weighted, "--test", "cmsgen")
        if importlib.util.find_spec("pyunigen"):
            self.measure_audit("cnf", "tv", self.small, "--test", "unigen", "--epsilon", 0.3)
        self.measure_audit("cnf", "tv", self.circuit, "--test", "sts", "--ref", "cmsgen")
        self.measure_audit("cnf", "gate", self.circuit, "--test", "waps", "--max-tv", 0.1)
        for path in self.circuit, self.wide:
            self.measure_audit("cnf", "explain", path, "--test", "cmsgen")
        for path in self.small, self.wide:
            self.measure_audit("mcmc", "tv", path, "--test", "cmsgen", "--ref", "mcmc", "--method", "output")
            self.measure_audit("marginal", "gate", path, "--test", "waps", "--method", "marginal", "--max-tv", 0.05)

    def measure_large_cnf(self):
        for test in "cmsgen", "waps":
            self.measure_audit("large", "tv", self.wide, "--test", test)
        self.measure_audit("large", "gate", self.wide, "--test", "cmsgen", "--max-tv", 0.1)
        self.measure_command("large", "sample", self.wide, "--count", 100_000, "--out", "/dev/null")
        if self.is_selected("large: 1e6-clauses"):
            huge = self.write_input("1e6-clauses", inputs.generate_circuit_cnf(24, 333_333, self.seed))
            unrolled = self.write_input("1e6-clauses-unrolled", inputs.generate_unrolled_cnf(24, 333_333, self.seed))
            self.measure_command("large", "sample", huge, "--sampler", "cmsgen", "--count", 200, "--out", "/dev/null")
            self.measure_audit("large", "tv", unrolled, "--test", "sts")

    def measure_ising(self):
        for side in 4, 24:
            path = self.write_input(f"grid{side}.json", inputs.generate_grid_ising_json(side, self.seed))
            for test in "glauber:sweeps=2", "swendsen-wang":
                self.measure_audit("ising", "tv", path, "--test", test, "--method", "output")
        models = EXAMPLES / "ising" / "grid4.json", EXAMPLES / "ising" / "grid4_colder.json"
        self.measure_command("ising", "ising", *models, "--divergence", "kl")

    def measure_feature_models(self):
        for pair_count in 5, 300:
            model, table = inputs.generate_uvl_and_csv(pair_count, 20_000, self.seed)
            path = self.write_input(f"features{2 * pair_count}.uvl", model)
            recording = f"file:{self.write_input('rows.csv', table)}"
            self.measure_audit("uvl", "gate", path, "--test", recording, "--method", "marginal", "--max-tv", 0.1)

    def measure_fields(self):
        for field_count, bit_count in (2, 4), (4, 32):
            script = inputs.generate_ascending_fields_smt(field_count, bit_count)
            path = self.write_input(f"fields{field_count}x{bit_count}.smt2", script)
            self.measure_audit("smt", "gate", path, "--test", "cmsgen", "--max-tv", 0.1)

    def measure_searches(self):
        for test in "cmsgen", "waps":
            options = "--max-tv", 0.2, "--seed", self.seed, "--timeout", _TIMEOUT
            self.measure_command("fuzz", "fuzz", "--test", test, *options)
        settings = f"formulas: [{self.small.name}, {self.circuit.name}]\nsamplers: [cmsgen, sts, waps]\nseed: 1\n"
        config = self.write_input("batch.yaml", f"{settings}method: output\n")
        runs = self.work_directory / "runs"
        self.measure_command("ranking", "batch", config, "--out", runs)
        self.measure_command("ranking", "report", runs, "--plot", self.work_directory / "plot.png")
        self.measure_command("list", "samplers")

    def measure_api(self):
        with contextlib.ExitStack() as stack:
            options = {"seed": self.seed, "timeout": _TIMEOUT}
            for function, path, test, keywords in (
                (samplercheck.tv, self.small, "cmsgen", {}),
                (samplercheck.tv, self.circuit, "cmsgen", {"ref": "mcmc", "method": "output"}),
                (samplercheck.assert_close, self.small, "waps", {"max_tv": 0.1}),
                (samplercheck.assert_close, self.wide, "waps", {"max_tv": 0.05, "method": "marginal"}),
            ):
                label = " ".join(map(str, ["api:", function.__name__, path.name, test, *keywords.values()]))
                if not self.is_selected(label):
                    continue
                if "executor" not in options:
                    options["executor"] = stack.enter_context(samplercheck.workers())
                    samplercheck.tv(self.small, "waps", **options)
                start_time = time.perf_counter()
                record = function(path, test, **options, **keywords)
                sample_count = sum(result.samples for result in getattr(record, "results", [record]))
                self.add_row(label, format_count(sample_count), f"{time.perf_counter() - start_time:.1f}", "", "", "")

    def measure_audit(self, group, *arguments):
        if not self.is_selected(label := _format_label(group, arguments)):
            return
        measurement = measure_command(*arguments, "--seed", self.seed, "--timeout", _TIMEOUT, "--json", "-")
        if not measurement.stdout:
            self.add_measurement(label, measurement)
            return
        [report] = measurement.report.get("results", [measurement.report])
        distances = [(name, report[name]) for name in DISTANCE_TITLES if report[name]]
        label += "".join(f", {name} timed out" for name, distance in distances if distance["stopped"] == "timeout")
        overhead = 1 - report["sampler_seconds"] / measurement.cpu_seconds
        self.add_measurement(label, measurement, format_count(report["samples"]), f"{overhead:.0%}")

    def measure_command(self, group, *arguments):
        if self.is_selected(label := _format_label(group, arguments)):
            self.add_measurement(label, measure_command(*arguments))

    def is_selected(self, label):
        return re.search(self.label_pattern, label) is not None

    def add_measurement(self, label, measurement, samples="", overhead=""):
        if measurement.exit_code:
            label += f", exit code {measurement.exit_code}"
        self.add_row(label, samples, *format_resource_usage(measurement), overhead)

    def add_row(self, *cells):
        print(*cells, sep=" | ", file=sys.stderr)
        self.rows.append(cells)


def _format_label(group, arguments):
    """Return the command without the directories of its paths."""
    return f"{group}: {' '.join(re.sub('/.*/', '', str(argument)) for argument in arguments)}"
