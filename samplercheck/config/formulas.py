"""Reads the formula entries of a batch config or gate suite: paths, patterns and generated families."""

import glob
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from samplercheck.cnf.random_cnf import RandomCnf
from samplercheck.config.options import OptionReader
from samplercheck.config.yaml_nodes import YamlNode
from samplercheck.core.errors import suggest_close_match

MAX_BATCH_JOBS = 20_000
RANDOM_CNF_KEY = "random-cnf"


@dataclass(frozen=True)
class ProblemSource:
    """A formula or model. Reports show `name`, which is independent of the config's location."""

    name: str
    origin: Path | RandomCnf

    @property
    def file(self) -> Path | None:
        """None for a generated formula."""
        return self.origin if isinstance(self.origin, Path) else None


def read_problem_source(node: YamlNode, name: str) -> ProblemSource:
    """Read one path, relative to the config's directory. `name` is the key to cite in an InputError."""
    path_text = node.parse_string(name)
    path = Path(node.file).parent / os.path.expanduser(path_text)  # noqa: PTH111 - Path's raises on an unknown user
    if not os.path.isfile(path):  # noqa: PTH113 - Path's raises on a name that is too long
        if os.path.isdir(path):  # noqa: PTH112
            raise node.create_error(f"{path_text} is a directory; write {path_text.rstrip('/')}/*.cnf for its formulas")
        hint = suggest_close_match(path.name, glob.glob("*", root_dir=path.parent))  # noqa: PTH207
        raise node.create_error(f"there is no file {path_text} (paths are relative to the config's directory).{hint}")
    return ProblemSource(path_text, path)


def read_problem_sources(node: YamlNode, is_excluded: Callable[[Path], bool] = lambda _: False) -> list[ProblemSource]:
    """Read a path or a glob pattern, omitting matches for which `is_excluded` is true.

    Text that is the name of an existing file is not treated as a pattern.
    """
    path_text = node.parse_string("a formula")
    config_directory = Path(node.file).parent
    pattern = os.path.expanduser(path_text)  # noqa: PTH111
    if glob.escape(path_text) == path_text or os.path.isfile(config_directory / pattern):  # noqa: PTH113
        return [read_problem_source(node, "a formula")]
    if "**" in pattern:
        _reject_symlink_cycles(node, config_directory, pattern[: pattern.rindex("**")] + "**/")
    matches = glob.iglob(pattern, root_dir=config_directory, recursive=True)  # noqa: PTH207 - Path.glob takes no absolute pattern
    files = (
        name for name in matches if (config_directory / name).is_file() and not is_excluded(config_directory / name)
    )
    names = sorted(itertools.islice(files, MAX_BATCH_JOBS + 1))
    if not names:
        raise node.create_error(f"no file matches {path_text} (patterns are relative to the config's directory)")
    return [ProblemSource(name, config_directory / name) for name in names]


def _reject_symlink_cycles(node: YamlNode, config_directory: Path, pattern: str) -> None:
    """`**` follows symlinks: one cycle would list each file 40 times, and two would take exponential time."""
    for name in glob.iglob(pattern, root_dir=config_directory, recursive=True):  # noqa: PTH207
        link = config_directory / name
        if link.is_symlink() and any(link.samefile(config_directory / ancestor) for ancestor in Path(name).parents):
            raise node.create_error(f"the link {name} points to an ancestor directory, so ** would recurse infinitely")


def read_random_cnf_family(node: YamlNode) -> Iterator[ProblemSource]:
    """Yield `instances` generated formulas for each combination of variable count and clause count or ratio."""
    nodes = node.parse_mapping(
        RANDOM_CNF_KEY, ("variables", "ratio", "clauses", "width", "instances", "seed"), ["variables"]
    )
    if ("ratio" in nodes) == ("clauses" in nodes):
        raise node.create_error(f"{RANDOM_CNF_KEY} needs either 'clauses', or 'ratio' (clauses for each variable)")
    width = nodes["width"].parse_integer("width") if "width" in nodes else 3
    instance_count = nodes["instances"].parse_integer("instances") if "instances" in nodes else 1
    seed = nodes["seed"].parse_integer("seed") if "seed" in nodes else 0
    if instance_count < 1:
        raise nodes["instances"].create_error("instances must be at least 1")
    density_key = "ratio" if "ratio" in nodes else "clauses"
    for variables_node, density_node in itertools.product(
        nodes["variables"].parse_list("variables"), nodes[density_key].parse_list(density_key)
    ):
        variable_count = variables_node.parse_integer("variables")
        if density_key == "ratio":
            clause_count = round(density_node.parse_float(density_key) * variable_count)
        else:
            clause_count = density_node.parse_integer(density_key)
        for instance_index in range(instance_count):
            with variables_node.add_error_location():
                formula = RandomCnf(variable_count, clause_count, width, seed + instance_index)
            yield ProblemSource(f"generated/{formula.name}", formula)


def read_formulas(
    node: YamlNode, options: Mapping[str, OptionReader], is_excluded: Callable[[Path], bool] = lambda _: False
) -> list[tuple[ProblemSource, dict[str, YamlNode]]]:
    """Return each formula of the list `node`, with the nodes of the `options` that its entry sets."""
    formulas: list[tuple[ProblemSource, dict[str, YamlNode]]] = []
    for entry in node.parse_list("formulas"):
        if isinstance(entry.content, dict):
            entry_nodes = entry.parse_mapping("a formula", ["path", RANDOM_CNF_KEY, *options])
        else:
            entry_nodes = {"path": entry}
        if ("path" in entry_nodes) == (RANDOM_CNF_KEY in entry_nodes):
            raise entry.create_error(f"a formula needs either 'path' or {RANDOM_CNF_KEY!r}")
        sources = (
            read_problem_sources(entry_nodes.pop("path"), is_excluded)
            if "path" in entry_nodes
            else read_random_cnf_family(entry_nodes.pop(RANDOM_CNF_KEY))
        )
        formulas += [(source, entry_nodes) for source in itertools.islice(sources, MAX_BATCH_JOBS + 1)]
        if len(formulas) > MAX_BATCH_JOBS:
            raise entry.create_error(f"more than {MAX_BATCH_JOBS:,} formulas; that is the limit")
    return formulas
