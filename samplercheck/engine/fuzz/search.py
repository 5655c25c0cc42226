"""The search for the worst formula: rounds of successive halving over new formulas and mutations of the best."""

import itertools
from collections.abc import Collection

import numpy as np

from samplercheck.core.seeds import derive_seed
from samplercheck.engine.fuzz.candidate import Candidate
from samplercheck.engine.fuzz.evaluation import LARGE_SAMPLE, MEDIUM_SAMPLE, SMALL_SAMPLE, Evaluation, Evaluator
from samplercheck.engine.fuzz.families import (
    MAX_VARIABLE_COUNT,
    generate_candidate,
    list_family_names,
    mutate_candidate,
)

_STAGES = ((36, SMALL_SAMPLE), (8, MEDIUM_SAMPLE), (2, LARGE_SAMPLE))
"""The number of formulas that enter each stage of a round, and the sample of each."""
_MUTATION_COUNT = 12
_PARENT_COUNT = 3
_MAX_SMALL_ROUND_COUNT = 3
_SMALL_ROUND_MAX_VARIABLE_COUNT = 8


class FormulaSearch:
    def __init__(self, evaluator: Evaluator, features: Collection[str], max_tv: float) -> None:
        self.ranking: list[Evaluation] = []
        """The formulas that reached the last stage of a round, the most distant first. The caller may remove any."""
        self._evaluator = evaluator
        self._features = features
        self._max_tv = max_tv
        self._generator = np.random.default_rng(derive_seed(evaluator.settings.seed, "fuzz formulas"))
        self._round_count = 0

    def run_round(self) -> list[Evaluation]:
        """Extend `ranking`, and return the round's evaluations that show a defect, the smallest formula first."""
        candidates, defective = self._generate_candidates(), []
        self._round_count += 1
        for candidate_count, size in _STAGES:
            evaluations = self._evaluator.evaluate_candidates(candidates[:candidate_count], size)
            defective += [evaluation for evaluation in evaluations if evaluation.defect]
            evaluations = _sort_by_distance([evaluation for evaluation in evaluations if not evaluation.defect])
            candidates = [evaluation.candidate for evaluation in evaluations]
        self.ranking = _sort_by_distance(self.ranking + evaluations)
        return sorted(defective, key=lambda evaluation: evaluation.candidate.variable_count)

    def _is_small_round(self) -> bool:
        """Whether to try only small formulas of plain clauses, among which a find is the most general."""
        is_promising = bool(self.ranking) and self.ranking[0].score.conservative_estimate > self._max_tv / 2
        return self._round_count == 0 or (is_promising and self._round_count < _MAX_SMALL_ROUND_COUNT)

    def _generate_candidates(self) -> list[Candidate]:
        generator = self._generator
        if self._is_small_round():
            family_names, max_variable_count = list_family_names(()), _SMALL_ROUND_MAX_VARIABLE_COUNT
        else:
            family_names, max_variable_count = list_family_names(self._features), MAX_VARIABLE_COUNT
        parents = [evaluation.candidate for evaluation in self.ranking[:_PARENT_COUNT]]
        candidates = [
            mutate_candidate(generator, parent, max_variable_count)
            for parent in itertools.islice(itertools.cycle(parents), _MUTATION_COUNT)
        ]
        for family_name in itertools.islice(itertools.cycle(family_names), _STAGES[0][0] - len(candidates)):
            candidates.append(generate_candidate(generator, family_name, max_variable_count))
        evaluated_candidates = self._evaluator.evaluated_candidates
        return [candidate for candidate in dict.fromkeys(candidates) if candidate not in evaluated_candidates]


def _sort_by_distance(evaluations: list[Evaluation]) -> list[Evaluation]:
    return sorted(evaluations, key=lambda evaluation: -evaluation.score.estimate)
