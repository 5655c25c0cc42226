"""Encodes a script as a CNF formula. It runs in a worker, which a timeout can stop."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
import z3

from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.errors import InputError
from samplercheck.core.field_layout import Field, FieldLayout
from samplercheck.fields.bit_blasting import BitBlaster, require_affordable_terms
from samplercheck.fields.encoded_constraints import EncodedConstraints, WeightedTerm
from samplercheck.fields.field_inference import infer_fields
from samplercheck.fields.integer_lowering import BoundedInteger, lower_terms, require_defined_division
from samplercheck.fields.smt_parser import ParsedScript, parse_script, require_supported_terms
from samplercheck.fields.smt_script import MAX_TOTAL_WIDTH, SmtScript
from samplercheck.fields.z3_terms import Term, list_constants


def encode_script(
    script: SmtScript,
    sampled_names: Sequence[str],
    timeout: float,
    fields: Mapping[str, Field] | None = None,
    terms: Sequence[WeightedTerm] = (),
) -> EncodedConstraints:
    """Return a formula with the distribution of `script` on the fields `sampled_names`.

    Args:
        timeout: The limit of each call to Z3, in seconds.
        fields: Replaces the inferred fields. Each must hold its value in every solution.
        terms: The first weighted terms of the layout. One that `script` does not weight has the weight 1.

    Raises:
        InputError: The script is invalid or unsupported, or exceeds a limit.
    """
    context = z3.Context()
    parsed = parse_script(script, context, [term.expansion for term in terms])
    try:
        return _encode_parsed_script(script, parsed, sampled_names, timeout, fields, terms)
    except InputError as error:
        raise InputError(f"{script.path}: {error}") from None


def _encode_parsed_script(
    script: SmtScript,
    parsed: ParsedScript,
    sampled_names: Sequence[str],
    timeout: float,
    fields: Mapping[str, Field] | None,
    terms: Sequence[WeightedTerm],
) -> EncodedConstraints:
    require_supported_terms([*parsed.assertions, *parsed.weight_terms])
    names_by_id = {constant.get_id(): name for name, constant in parsed.constants.items()}
    assertions = list(parsed.assertions)
    weighted_terms = {term.get_id(): (item, term) for item, term in zip(terms, parsed.extra_terms, strict=True)}
    weights = dict.fromkeys(weighted_terms, Fraction(1))
    for comment, term in zip(script.weights, parsed.weight_terms, strict=True):
        for constant in list_constants([term]):
            if (name := names_by_id[constant.get_id()]) not in sampled_names:
                raise InputError(f"the weight on line {comment.line} depends on {name}, so --sampling-set must list it")
        if comment.weight:
            weighted_terms.setdefault(term.get_id(), (WeightedTerm(comment.term, " ".join(term.sexpr().split())), term))
            weights[term.get_id()] = weights.get(term.get_id(), Fraction(1)) * comment.weight
        else:
            assertions.append(z3.Not(term))
    conditions = [term for _, term in weighted_terms.values()]
    require_defined_division(assertions, conditions, timeout)
    if fields is None:
        fields = {field.name: field for field in infer_fields(parsed.constants, assertions, conditions, timeout)}
    if (total_width := sum(field.width for field in fields.values())) > MAX_TOTAL_WIDTH:
        raise InputError(f"the widths of its fields sum to {total_width:,}; the limit is {MAX_TOTAL_WIDTH:,}")
    layout = FieldLayout(tuple(fields[name] for name in sampled_names), len(conditions))
    term_formula, formula = _blast_constraints(
        parsed.constants, fields, layout, assertions, conditions, _build_weights(layout, [*weights.values()]), timeout
    )
    return EncodedConstraints(
        script,
        dict(fields),
        tuple(names_by_id[constant.get_id()] for constant in list_constants(parsed.assertions)),
        layout,
        tuple(item for item, _ in weighted_terms.values()),
        formula,
        term_formula,
    )


def _build_weights(layout: FieldLayout, term_weights: Sequence[Fraction]) -> np.ndarray | None:
    if all(weight == 1 for weight in term_weights):
        return None
    weights = np.full((layout.column_count, 2), 0.5)
    weights[layout.term_columns] = [[float(1 / (1 + weight)), float(weight / (1 + weight))] for weight in term_weights]
    return weights


def _blast_constraints(
    constants: Mapping[str, Term],
    fields: Mapping[str, Field],
    layout: FieldLayout,
    assertions: Sequence[Term],
    conditions: Sequence[Term],
    weights: np.ndarray | None,
    timeout: float,
) -> tuple[CnfFormula, CnfFormula]:
    """Return the formula that defines the columns of `conditions`, and that of all constraints."""
    blaster = BitBlaster(next(iter(constants.values())).ctx, timeout)
    column_variables = [blaster.create_variable() for _ in range(layout.column_count)]
    sampled_variables = {field.name: column_variables[layout.get_columns(field)] for field in layout.fields}
    replacements = {}
    for name, field in fields.items():
        variables = sampled_variables.get(name) or [blaster.create_variable() for _ in range(field.width)]
        replacements[constants[name].get_id()] = _build_field_term(field, list(map(blaster.create_input, variables)))
    lowered_terms = lower_terms([*conditions, *assertions], replacements)
    require_affordable_terms(lowered_terms)

    def build_formula(weights: np.ndarray | None) -> CnfFormula:
        clauses, sampling_set = np.array(blaster.clauses, np.int32), np.array(column_variables, np.int32)
        return CnfFormula(blaster.variable_count, clauses, sampling_set, weights=weights)

    for variable, term in zip(column_variables[layout.term_columns], lowered_terms, strict=False):
        blaster.define_variable(variable, term)
    term_formula = build_formula(None)
    for variable in column_variables[layout.range_error_columns]:
        blaster.add_clause(-variable)
    blaster.assert_terms(lowered_terms[len(conditions) :])
    return term_formula, build_formula(weights)


def _build_field_term(field: Field, inputs: list[Term]) -> Term | BoundedInteger:
    if field.sort == "Bool":
        return inputs[0]
    if field.is_signed:
        inputs = [z3.Not(inputs[0]), *inputs[1:]]
    zero, one = (z3.BitVecVal(value, 1, inputs[0].ctx) for value in (0, 1))
    digits = [z3.If(item, one, zero) for item in inputs]
    term = z3.Concat(digits) if len(digits) > 1 else digits[0]
    return BoundedInteger.from_bit_vector(term, is_signed=field.is_signed) if field.sort == "Int" else term
