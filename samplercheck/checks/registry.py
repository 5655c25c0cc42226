"""Every check, in the order of the report."""

from samplercheck.checks import alternatives, independence, seeding, self_reducibility, uniformity, validity
from samplercheck.checks.base import Check

FAULT_CHECKS: tuple[Check, ...] = (
    validity.ValidityCheck(),
    validity.UnitClauseCheck(),
    seeding.SeedCheck(),
    independence.IndependenceCheck(),
    alternatives.ProjectionCheck(),
    alternatives.WeightsCheck(),
    self_reducibility.SelfReducibilityCheck(),
)
UNIFORMITY_CHECKS: tuple[Check, ...] = (
    uniformity.VariableFrequencyCheck(),
    uniformity.HammingWeightCheck(),
    uniformity.ParityCheck(),
    uniformity.ModbitCheck(),
    uniformity.BirthdayCheck(),
    uniformity.GoodnessOfFitCheck(),
)
CHECKS = {check.name: check for check in (*FAULT_CHECKS, *UNIFORMITY_CHECKS)}
