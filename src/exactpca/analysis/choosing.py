"""The rules for the number of components, by name."""

from collections.abc import Sequence

import numpy as np

from exactpca.analysis import parallel, spectrum, validation
from exactpca.analysis.checks import one_of
from exactpca.analysis.spikes import WatchedStream
from exactpca.arrays import Array
from exactpca.decomposition import Decomposition
from exactpca.errors import InputError
from exactpca.sources.base import Source
from exactpca.sources.partitioned import PartitionedSource
from exactpca.sources.summarized import SummarizedSource

RULES = ("parallel", "gavish-donoho", "mle", "kaiser", "cv")
_BY_SPECTRUM = {
    "gavish-donoho": spectrum.gavish_donoho,
    "mle": spectrum.minka,
    "kaiser": spectrum.kaiser,
}


def check_rule(rule: str) -> None:
    one_of("A rule for n_components", rule, RULES)


def revisits(rules: Sequence[str], source: Source, budget: float | None) -> bool:
    """Whether these rules want the rows in memory."""
    can_shuffle = not isinstance(source, SummarizedSource) and parallel.can_copy(source, budget)
    return "cv" in rules or ("parallel" in rules and can_shuffle)


def watched(rules: Sequence[str], source: Source) -> Source:
    """`source`, noting as it is fitted what these rules could not go back for."""
    if "parallel" in rules and isinstance(source, PartitionedSource) and not source.rereadable:
        return WatchedStream(source)
    return source


def count_by(rule: str, fitted: Decomposition, source: Source | None) -> int:
    """What a rule makes of a fit of all components: 0 for pure noise. "cv" needs the rows."""
    check_rule(rule)
    if not fitted.variances.any():
        return 0
    if rule == "parallel":
        limits = parallel.thresholds(fitted, source, rows=_effective_rows(fitted, source))
        return parallel.count_above(fitted, limits)
    if rule != "cv":
        return _BY_SPECTRUM[rule](fitted)
    if source is None:
        raise InputError("The rule 'cv' needs the rows, and only their covariance is known.")
    return validation.cross_validated(fitted, source)


def _effective_rows(fitted: Decomposition, source: Source | None) -> int | None:
    """Kish's sample size, for weights that are relative and do not count rows."""
    weights = getattr(source, "weights", None)
    if weights is None or fitted.degrees + fitted.ddof != fitted.n_samples:
        return None
    return max(round(float(weights.sum() ** 2 / (weights @ weights))) - fitted.centered, 1)


def by_rule(fitted: Decomposition, rule: str, source: Source | None) -> Decomposition:
    """The components that a rule keeps, and at least one."""
    return fitted.truncated(max(count_by(rule, fitted, source), 1))


def compared(rules: Sequence[str], fitted: Decomposition, source: Source) -> dict[str, Array]:
    """Each rule's count, and the share of the variance that it keeps."""
    counts = np.array([count_by(rule, fitted, source) for rule in rules], np.int64)
    shares = np.append(0, np.cumsum(fitted.variance_ratios))
    return {"n_components": counts, "cumulative": shares[counts]}
