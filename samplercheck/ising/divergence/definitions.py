"""The definitions of the divergences: D_f(nu || mu) = E_mu f(r), with r = nu / mu.

Every f is normalized so that f >= 0 and f(1) = 0, and is implemented as ln f as a function of ln r. That avoids
cancellation for close pairs and overflow for distant ones.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.errors import InputError
from samplercheck.ising.numerics import (
    LN2,
    compute_exp_remainder,
    compute_log_abs_expm1,
    compute_log_exp_remainder,
    compute_softplus,
)

DIVERGENCE_NAMES = "tv, kl, reverse-kl, js, hellinger2, pearson, chi:A, alpha:A, renyi:A"
MAX_ORDER = 16
# For an order closer than this to 0 or 1, cancellation exceeds the documented precision.
MIN_ORDER_GAP = 0.001


@dataclass(frozen=True)
class Divergence:
    """An f-divergence, or a Renyi divergence derived from one. `log_f` maps ln r to ln f(r)."""

    name: str
    definition: str
    log_f: Callable[[Float64Array], Float64Array]
    anchors: tuple[float, ...] = (0, 1)
    """Powers k for which f(r) / sum_k r^k is small. A distant pair samples mu + k (nu - mu) for each k."""
    max_value: float = math.inf
    """The largest value that E f can have."""
    order: float | None = None
    """Set if E f = |E r^order - 1| / divisor."""
    divisor: float = 1.0
    is_renyi: bool = False
    """If set, the result is ln(E r^order) / (order - 1) rather than E f."""
    power: int | None = None
    """Set if f = |r - 1|^power / 2."""

    @property
    def model_positions(self) -> tuple[float, ...]:
        """All values of t for which the model mu + t (nu - mu) is required."""
        return (*self.anchors, self.order) if self.is_renyi and self.order else self.anchors

    def convert_log_mean(self, log_mean: float) -> float:
        """Convert ln E f to the logarithm of the divergence. The conversion is monotonically increasing."""
        log_mean = min(log_mean, math.log(self.max_value))
        if not (self.is_renyi and self.order):
            return log_mean
        log_moment_offset = log_mean + math.log(self.divisor)
        if log_moment_offset < -40:
            return log_moment_offset - math.log(abs(self.order - 1))
        if 0 < self.order < 1:
            return (
                self.convert_log_moment(math.log1p(-math.exp(log_moment_offset)))
                if log_moment_offset < -1e-12
                else math.inf
            )
        return self.convert_log_moment(float(np.logaddexp(0, log_moment_offset)))

    def convert_log_moment(self, log_moment: float) -> float:
        """Convert K = ln E r^order to the logarithm of the divergence."""
        assert self.order is not None
        if self.is_renyi:
            return math.log(abs(log_moment / (self.order - 1))) if log_moment else -math.inf
        return float(compute_log_abs_expm1(log_moment)) - math.log(self.divisor)

    def needs_moment(self, log_mean: float) -> bool:
        """Whether E f is so close to `max_value` that the divergence must be computed from K to avoid cancellation."""
        return self.is_renyi and log_mean > math.log(self.max_value / 2)

    def compute_log_lower_bound(self, tv: float) -> float:
        """Bound the log divergence given TV >= `tv`, by the paper's Lemma 14: E f >= max(f(1 - TV), f(1 + TV))."""
        tv = min(tv, 0.5)
        return self.convert_log_mean(float(self.log_f(np.log1p([-tv, tv])).max()))


def _compute_log_chi(power: int, log_r: Float64Array) -> Float64Array:
    return power * compute_log_abs_expm1(log_r) - LN2


def _compute_log_jensen_shannon(log_r: Float64Array) -> Float64Array:
    magnitude = np.abs(log_r)
    clipped = np.minimum(magnitude, 1)
    tail = np.exp(-magnitude)
    # f(r) / ((1 + r) / 2), which is even in ln r and increases to ln 2.
    normalized_f = np.where(
        magnitude < 1,
        clipped / 2 * np.tanh(clipped / 2) - np.log1p(2 * np.sinh(clipped / 4) ** 2),
        LN2 - np.log1p(tail) - magnitude * tail / (1 + tail),
    )
    with np.errstate(divide="ignore"):
        return np.log(normalized_f) + compute_softplus(log_r) - LN2


def _compute_log_alpha(order: float, log_r: Float64Array) -> Float64Array:
    # Dividing by max(r^order, r, 1) avoids overflow; near r = 1 the linear terms are cancelled analytically.
    clipped = np.clip(log_r, -1, 1)
    shift = np.where(clipped == log_r, 0, np.maximum(np.maximum(order * log_r, log_r), 0))
    direct_value = np.exp(order * log_r - shift) - order * np.exp(log_r - shift) - (1 - order) * np.exp(-shift)
    with np.errstate(divide="ignore"):
        return shift + np.log(
            np.where(
                clipped == log_r,
                compute_exp_remainder(order * clipped) - order * compute_exp_remainder(clipped),
                direct_value,
            )
            / (order * (order - 1))
        )


_NAMED_DIVERGENCES = {
    divergence.name: divergence
    for divergence in (
        Divergence("tv", "total variation", partial(_compute_log_chi, 1), max_value=1, power=1),
        Divergence("kl", "KL(nu || mu)", lambda log_r: log_r + compute_log_exp_remainder(-log_r)),
        Divergence("reverse-kl", "KL(mu || nu)", compute_log_exp_remainder),
        Divergence("js", "Jensen-Shannon", _compute_log_jensen_shannon, max_value=LN2),
        Divergence("hellinger2", "1 - E sqrt(r)", lambda log_r: _compute_log_chi(2, log_r / 2), max_value=1, order=0.5),
        Divergence(
            "pearson", "E (r - 1)^2", lambda log_r: _compute_log_chi(2, log_r) + LN2, anchors=(0, 1, 2), order=2
        ),
    )
}


def parse_divergence(name: str) -> Divergence:
    """Parse a name such as `kl` or `renyi:2`. Raises InputError for an unknown name or an invalid order."""
    key = str(name).strip().lower().replace("_", "-")
    family, _, order_text = key.partition(":")
    if key in _NAMED_DIVERGENCES:
        return _NAMED_DIVERGENCES[key]
    if family not in ("chi", "alpha", "renyi"):
        raise InputError(f"unknown divergence {name!r}. Choose from {DIVERGENCE_NAMES}.")
    try:
        order = float(order_text)
    except ValueError:
        raise InputError(f"{name!r} needs a number as its order, as in {family}:2") from None
    label = f"{order:.15g}"
    key = f"{family}:{label}"
    if family == "chi":
        if not (order.is_integer() and 1 <= order <= MAX_ORDER):
            raise InputError(f"the order of {name!r} must be a whole number from 1 to {MAX_ORDER}")
        power = int(order)
        max_value = 1 if order == 1 else math.inf
        return Divergence(
            key,
            f"E |r - 1|^{order:g} / 2",
            partial(_compute_log_chi, power),
            tuple(range(power + 1)),
            max_value,
            power=power,
        )
    if not (abs(order) <= MAX_ORDER and round(min(abs(order), abs(order - 1)), 12) >= MIN_ORDER_GAP):
        raise InputError(
            f"the order of {name!r} must be within ±{MAX_ORDER}, and at least {MIN_ORDER_GAP} from 0 and 1. "
            "The alpha-divergence tends to reverse-kl at 0 and to kl at 1."
        )
    divisor = abs(order * (order - 1))
    is_renyi = family == "renyi"
    if is_renyi and order < 0:
        raise InputError(f"the order of {name!r} must be above 0")
    definition = f"ln E r^{label} / {order - 1:g}" if is_renyi else f"(E r^{label} - 1) / {order * (order - 1):g}"
    anchors = (0, 1) if 0 < order < 1 else (0, 1, order)
    max_value = 1 / divisor if 0 < order < 1 else math.inf
    return Divergence(key, definition, partial(_compute_log_alpha, order), anchors, max_value, order, divisor, is_renyi)
