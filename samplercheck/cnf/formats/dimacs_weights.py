"""Normalizes the DIMACS weight conventions to one pair of probabilities per variable."""

import re
from fractions import Fraction
from typing import NamedTuple

# The exponent is bounded because Fraction would build 10^(10^9) digit by digit.
_NUMBER = re.compile(r"[-+]?(\d{1,400}/0*[1-9]\d{0,400}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})(e[-+]?\d{1,3})?)", re.ASCII)


class DimacsLineError(ValueError):
    """An error at a line of a DIMACS file."""

    def __init__(self, line_number: int, message: str) -> None:
        super().__init__(f"line {line_number}: {message}")
        self.line_number = line_number
        self.reason = message


class Weight(NamedTuple):
    value: Fraction
    line_number: int
    keyword: str
    """`w`, `c p weight` or `c weights`."""


def is_number(token: str) -> bool:
    return _NUMBER.fullmatch(token) is not None


class WeightTable:
    def __init__(self) -> None:
        self.literal_weights: dict[int, Weight] = {}

    def add_weight(self, literal: int, token: str, line_number: int, keyword: str) -> None:
        """Parse `token` as the weight of `literal`. Raises DimacsLineError if it is invalid or conflicts with
        another.
        """
        if not is_number(token):
            raise DimacsLineError(line_number, f"expected a weight such as 0.25, 1/4 or 2.5e-1, found {token[:40]!r}")
        if literal == 0:
            raise DimacsLineError(line_number, "0 is not a literal, so it cannot have a weight")
        weight = Weight(Fraction(token), line_number, keyword)
        if weight.value == -1 and keyword == "w" and literal > 0:
            # Cachet writes "unweighted" this way.
            self.literal_weights[literal] = self.literal_weights[-literal] = weight._replace(value=Fraction(1))
            return
        if weight.value < 0:
            raise DimacsLineError(line_number, f"the weight {token} is negative, which defines no distribution")
        previous_weight = self.literal_weights.get(literal)
        # For repeated `w` lines WAPS uses the last. The other conventions leave repeats undefined.
        if previous_weight and previous_weight.value != weight.value and not keyword == previous_weight.keyword == "w":
            raise DimacsLineError(
                line_number, f"literal {literal} already has another weight, on line {previous_weight.line_number}"
            )
        self.literal_weights[literal] = weight

    def compute_probabilities(self, variable: int, *, is_default_weight_one: bool) -> tuple[float, float]:
        """Return the normalized weights of false and true for `variable`.

        A missing weight is 1 if `is_default_weight_one` (a `p wcnf` header), and otherwise 1 minus the given weight.

        Raises:
            DimacsLineError: The weights are ambiguous, both 0, or differ by a factor above 1e300.
        """
        negative, positive = self.literal_weights.get(-variable), self.literal_weights.get(variable)
        explicit_weight = positive or negative
        if explicit_weight is None:
            return 0.5, 0.5
        default_weight = Fraction(1) if is_default_weight_one else 1 - explicit_weight.value
        if not (negative and positive) and not is_default_weight_one:
            if negative and negative.keyword == "w":
                raise DimacsLineError(
                    explicit_weight.line_number,
                    f"programs disagree on a weight for -{variable} alone; give one for {variable} too",
                )
            if default_weight < 0:
                raise DimacsLineError(
                    explicit_weight.line_number, f"a weight above 1 needs weights for both {variable} and -{variable}"
                )
        false_weight, true_weight = (weight.value if weight else default_weight for weight in (negative, positive))
        if false_weight + true_weight == 0:
            raise DimacsLineError(explicit_weight.line_number, f"both values of variable {variable} have weight 0")
        probabilities = (
            float(false_weight / (false_weight + true_weight)),
            float(true_weight / (false_weight + true_weight)),
        )
        if false_weight and true_weight and min(probabilities) < 1e-300:
            raise DimacsLineError(
                explicit_weight.line_number,
                f"the weights of variable {variable} differ by more than the limit, 1e300 times",
            )
        return probabilities
