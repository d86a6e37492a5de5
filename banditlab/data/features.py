"""From a table's columns to contexts: vectors in the unit ball with a full-rank second moment."""

import numbers
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from banditlab.base.arrays import Array
from banditlab.base.checks import choice, shown
from banditlab.data import limits
from banditlab.data.feature_map import (
    ColumnCode,
    FeatureMap,
    Scale,
    as_contexts,
    plain_name,
    row_lengths,
    seconds,
)
from banditlab.data.messages import listing
from banditlab.data.reading.dates import ISO_DATE
from banditlab.data.strays import HARMLESS, Bulk, find_bulk

# A column is collinear when the earlier ones explain all but this share of its variance.
COLLINEAR = 1e-10
OUTLYING = 8  # times the median length of a context, from which scaling is robust by default
NEW_ROWS = 2  # how many times as long as a table's longest row a new one may be
TAIL = 0.01  # the share of a column, at each end, that has no say in its robust range
WHOLE_ROWS = 0.95  # the share of contexts that robust scaling does not shorten


class Encoded(NamedTuple):
    contexts: Array
    notes: list[str]  # on how they were made
    feature_map: FeatureMap  # makes them of other rows


def encode(
    frame: pd.DataFrame, dim: int | None = None, scale: Scale = None, *, mend: bool = True
) -> Encoded:
    """One context a row, with the intercept first.

    Sentinels and outliers are mended, unless `scale` is "standard" or `mend` is off. Without a
    `scale`, it is "robust" where some rows would be far longer than the rest.
    """
    if dim is not None and (not isinstance(dim, numbers.Integral) or dim < 2):
        raise ValueError(f"dim counts the intercept: give an integer, 2 or more, not {dim!r}.")
    robust = scale is not None and choice("scale", scale, ("standard", "robust")) == "robust"
    mend = mend and scale != "standard"
    notes: list[str] = []
    codes, names, x, odd = _expand(frame, mend, notes)
    fences = _clip_outliers(names, x, notes) if robust else None
    used, z, moments = _standardise(names, x, notes)
    correlation = z.T @ z / len(z)
    kept = _independent(correlation)
    if len(kept) < len(used):
        dropped = [names[j] for place, j in enumerate(used) if place not in kept]
        notes.append(f"Left out as collinear with earlier columns: {listing(dropped)}.")
        z, correlation = z[:, kept], correlation[np.ix_(kept, kept)]
        used, moments = used[kept], moments[:, kept]
    if kept:
        notes.append(f"Scaled {len(kept)} columns to mean 0 and variance 1.")
    whitening = None if dim is None else _whitening(correlation, dim, notes)
    reduced = z if whitening is None else z @ whitening

    lengths, radius = row_lengths(reduced), None
    most = float(np.quantile(lengths, WHOLE_ROWS, method="higher"))
    if robust:
        radius = most or None
    elif mend and kept:
        # A row with a gap or a stray must not set the scale of all the others.
        usual = float(lengths.max(where=~odd, initial=most))
        if np.hypot(1, usual) > OUTLYING * np.median(np.hypot(1, lengths)):
            return encode(frame, dim, "robust")
        radius = usual if lengths.max() ** 2 > HARMLESS * usual**2 > 0 else NEW_ROWS * lengths.max()
    if radius and (shortened := (lengths > radius).sum()):
        notes.append(f"Shortened the {shortened:,} longest rows to the next one.")
    contexts = as_contexts(reduced, radius)
    longest = float(row_lengths(contexts).max())
    contexts /= longest
    smallest = np.linalg.eigvalsh(contexts.T @ contexts / len(contexts))[0]
    notes.append(
        f"Added an intercept, and divided by {longest:.3g} so that the longest context has norm 1: "
        f"d = {contexts.shape[1]}, λ_min = {smallest:.2g}."
    )
    feature_map = FeatureMap(
        codes, fences, used, moments, whitening, radius and float(radius), longest
    )
    return Encoded(contexts, notes, feature_map)


def _expand(
    frame: pd.DataFrame, mend: bool, notes: list[str]
) -> tuple[tuple[ColumnCode, ...], list[Hashable], Array, NDArray[np.bool_]]:
    """Numeric columns: gaps are filled and flagged, and k categories become k − 1 indicators.

    The last array tells which rows have a gap or a stray.
    """
    odd = np.zeros(len(frame), bool)
    read: dict[Hashable, tuple[Array | None, ColumnCode]] = {}
    for name, column in frame.items():
        values, origin = _as_numbers(name, column, notes)
        code = ColumnCode(plain_name(name), origin=origin)
        if values is not None and not np.isnan(values).all():
            if mend and name not in frame.attrs.get("literal", ()):
                bulk, strays = find_bulk(values)
                values, code = _mended(values, bulk, code, notes), code._replace(bulk=bulk)
                odd |= strays
            odd |= np.isnan(values)
        elif values is None:
            odd |= column.isna().to_numpy()
        read[name] = values, code
    widths = {
        name: frame[name].nunique(dropna=False) - 1
        if values is None
        else 1 + np.isnan(values).any()
        for name, (values, _) in read.items()
    }
    _check_width(widths, len(frame))

    codes: list[ColumnCode] = []
    columns: list[tuple[Hashable, NDArray[Any]]] = []
    for name, (values, code) in read.items():
        if values is None:
            levels, indicators = _indicators(name, frame[name], notes)
            codes.append(code._replace(levels=levels))
            columns += indicators
            continue
        if (missing := np.isnan(values)).all():
            notes.append(f"Left out {shown(name)}, which has no values.")
            continue
        median = float(np.median(values[~missing]))
        codes.append(code._replace(median=median, marks_missing=bool(missing.any())))
        if missing.any():
            columns += [(name, np.where(missing, median, values)), (f"{name} missing", missing)]
            notes.append(
                f"Filled the missing values of {shown(name)} ({missing.sum():,}) with its median, "
                f"{median:.6g}, and added a column that marks them."
            )
        else:
            columns.append((name, values))
    matrix = np.empty((len(frame), len(columns)), order="F")
    for j, (_, filled) in enumerate(columns):
        matrix[:, j] = filled
    return tuple(codes), [name for name, _ in columns], matrix, odd


def _mended(values: Array, bulk: Bulk, code: ColumnCode, notes: list[str]) -> Array:
    mended, outliers = bulk.mended(values)
    if bulk.sentinels:
        what = "dates far from the rest" if code.origin else listing(bulk.sentinels)
        notes.append(f"Took {what} in {shown(code.name)} for missing; see scale=.")
    if outliers.any():
        notes.append(
            f"Drew in the outliers of {shown(code.name)} ({outliers.sum():,}); see scale=."
        )
    return mended


def _as_numbers(
    name: Hashable, column: "pd.Series[Any]", notes: list[str]
) -> tuple[Array | None, str | None]:
    """The column's numbers, or None for categories; and for dates, the earliest."""
    if column.dtype.kind in "biuf" or column.isna().all():
        return column.to_numpy(np.float64, na_value=np.nan), None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None, None
    if all(ISO_DATE.fullmatch(str(cell)) for cell in column.dropna()):
        times = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
        if times.count() == column.count():
            notes.append(f"Read {shown(name)} as dates: the time since the earliest.")
            origin = times.min().isoformat()
            return seconds(times, origin), origin
    return None, None


def _check_width(widths: dict[Hashable, Any], rows: int) -> None:
    total = int(sum(widths.values()))
    if total > limits.MAX_ENCODED_COLUMNS:
        widest = max(widths, key=widths.__getitem__)
        cause = f" Column {shown(widest)} alone has {widths[widest] + 1:,} different values."
        raise ValueError(
            f"The features would make {total:,} encoded columns, and the limit is "
            f"{limits.MAX_ENCODED_COLUMNS:,}.{cause if widths[widest] > 2 else ''} "
            "Choose fewer with features=, or group rare categories."
        )
    limits.check_shape(rows, total)


def _indicators(
    name: Hashable, column: "pd.Series[Any]", notes: list[str]
) -> tuple[tuple[str | None, ...], list[tuple[Hashable, NDArray[Any]]]]:
    """The categories, with None for a missing value, and the columns that mark them."""
    codes, found = pd.factorize(column)
    levels = sorted(enumerate(map(str, found)), key=lambda level: level[1])
    if (codes < 0).any():
        levels.append((-1, "(missing)"))
    known = tuple(None if code < 0 else text for code, text in levels)
    if len(levels) == 1:
        return known, [(name, codes)]  # reported with the other constant columns
    notes.append(
        f"Encoded {shown(name)} as {len(levels)} categories: "
        f"{listing((text for _, text in levels), 6)}."
    )
    return known, [(f"{name} = {text}", codes == code) for code, text in levels[1:]]


def _clip_outliers(names: list[Hashable], x: Array, notes: list[str]) -> Array:
    """Clip each column to the range of its bulk, doubled. Returns the least and largest allowed."""
    low = np.quantile(x, TAIL, axis=0, method="higher")
    high = np.quantile(x, 1 - TAIL, axis=0, method="lower")
    slack = np.where(high > low, high / 2 - low / 2, np.inf)  # a rare value may be all there is
    fences = np.array([low - slack, high + slack])
    outside = ((x < fences[0]) | (x > fences[1])).sum(axis=0)
    if outside.any():
        clipped = (name for name, count in zip(names, outside, strict=True) if count)
        notes.append(f"Clipped {outside.sum():,} outlying values of {listing(clipped)}.")
    np.clip(x, *fences, out=x)
    return fences


def _standardise(
    names: list[Hashable], x: Array, notes: list[str]
) -> tuple[NDArray[np.int64], Array, Array]:
    """The columns that vary, their standard scores, and `FeatureMap.moments`."""
    # A power of two changes no digit, and keeps the squares of huge or tiny numbers finite.
    _, exponent = np.frexp(np.maximum(x.max(axis=0), -x.min(axis=0)))
    np.ldexp(x, -exponent, out=x)
    varies = np.ptp(x, axis=0) > 4 * np.finfo(float).eps
    if not varies.all():
        constant = [name for name, keep in zip(names, varies, strict=True) if not keep]
        notes.append(f"Left out as constant: {listing(constant)}.")
        x = x[:, varies]
    x -= (first := x[0].copy())  # exact for a large offset, such as a timestamp's; the mean is not
    x -= (mean := x.mean(axis=0))
    x /= (deviation := np.sqrt(np.einsum("ij,ij->j", x, x) / len(x)))
    return np.flatnonzero(varies), x, np.array([exponent[varies], first, mean, deviation])


def _independent(correlation: Array) -> list[int]:
    """The columns that earlier ones don't explain: Cholesky's method, skipping empty pivots."""
    factor = np.zeros_like(correlation)
    kept = []
    for j in range(len(correlation)):
        residual = correlation[j:, j] - factor[j:, :j] @ factor[j, :j]
        if residual[0] > COLLINEAR:
            factor[j:, j] = residual / np.sqrt(residual[0])
            kept.append(j)
    return kept


def _whitening(correlation: Array, dim: int, notes: list[str]) -> Array:
    """The map onto the leading principal components, each with variance 1."""
    if dim - 1 > len(correlation):
        raise ValueError(
            f"dim={dim} is more than the features give: {len(correlation) + 1}, with the "
            "intercept. Lower it."
        )
    variances, axes = np.linalg.eigh(correlation)
    variances, axes = variances[::-1][: dim - 1], axes[:, ::-1][:, : dim - 1]
    # An eigenvector's sign is arbitrary, and differs between builds of LAPACK.
    axes = axes * np.sign(axes[np.argmax(np.abs(axes).round(9), axis=0), np.arange(dim - 1)])
    notes.append(
        f"Kept {dim - 1} principal components, with {variances.sum() / len(correlation):.0%} of "
        "the variance, and whitened them."
    )
    whitening: Array = axes / np.sqrt(variances)
    return whitening
