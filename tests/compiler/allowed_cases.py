"""For each name that compiled code may use, the lines that compare it with plain Python.

x and y are real vectors, A a matrix, n integers, m a mask, v and w real numbers, k and q integers.
"""

import re

import numpy as np

from banditlab.compiler.arrays import allowed

_SIGNS = """add + sub - mul * truediv / floordiv // mod % pow ** and & or | xor ^ lshift <<
    rshift >> lt < le <= gt > ge >= eq == ne !="""
_BITWISE = ("and", "or", "xor", "lshift", "rshift")

# Forms, and the names that take them. In a form, `f` stands for the name.
_FORMS = {
    "np.f(x)": """amax amin argwhere around asarray ascontiguousarray atleast_1d atleast_2d
        atleast_3d average copy cumprod cumsum diag diagflat diff ediff1d flatnonzero flip isneginf
        isposinf median nan_to_num nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian
        nanmin nanprod nanstd nansum nanvar ndim nonzero ones_like ptp ravel real round shape sinc
        size sort trapezoid trim_zeros unique vander where zeros_like argsort array""",
    "np.f(x) | np.f(A, axis=q) | A.f(axis=0) | n.f()": """all any argmax argmin max mean min prod
        std sum var""",
    "np.f(A)": """asfortranarray ascontiguousarray corrcoef cov count_nonzero cumsum diag diagonal
        fliplr flipud nonzero ravel rot90 sort trace transpose tril triu array""",
    "np.f(n)": "argsort bincount cumsum diff median sort",
    "np.f(x, y)": """allclose append array_equal convolve correlate cross digitize dot inner
        intersect1d isclose isin kron matmul outer searchsorted setdiff1d setxor1d union1d vdot""",
    "np.f((x, y))": "column_stack concatenate dstack hstack lexsort stack vstack",
    "np.f(x, k)": """argpartition delete expand_dims full_like partition repeat resize roll take
        tile""",
    "np.f(x, v) | np.f(x, 0.3)": "nanpercentile nanquantile percentile quantile",
    "np.f(q)": "arange diag_indices eye identity ones tri tril_indices triu_indices zeros",
    "np.f(v, w, q)": "geomspace linspace logspace",
    "np.f(v) | np.f(int(k)) | np.f(n[0] + 300)": """bool float32 float64 int8 int16 int32 int64
        uint8 uint16
        uint32 uint64""",
    "np.linalg.f(A)": "cond det eigvalsh inv matrix_rank norm pinv qr slogdet svd cholesky",
    "np.linalg.f(A + A.T)": "eig eigvals",
    "x.f() | A.f() | A.T.f()": """argsort copy cumprod cumsum flatten nonzero ravel round sort
        transpose""",
    "A.f()": "diagonal trace",
    "A.f": "T itemsize nbytes ndim real shape size",
    "math.f(v) | math.f(k)": """acos acosh asin asinh atan atanh ceil cos cosh degrees erf erfc exp
        exp2 expm1 fabs floor frexp gamma isfinite isinf isnan lgamma log log10 log1p log2 radians
        sin sinh sqrt tan tanh trunc""",
    "math.f(v, w)": "atan2 copysign fmod hypot isclose log nextafter pow",
    "math.f(k, q)": "gcd ldexp",
    "math.f(q)": "factorial isqrt",
    "f(v) | f(k) | f(v > 0)": "abs bool float int",
    "f(x) | f(list(n)) | f(v, w) | f(k, v, q) | f((v, w, 1)) | f((v, k), (w, q))": "max min",
    "f(x) | f(m) | f(list(n))": "all any sum",
    "f(k, q) | f(v, w) | f(x, k)": "divmod pow",
}
_LINES = """
    np.append: np.append(x, v)
    np.arange: np.arange(-1, q) | np.arange(0, 2, 0.25 + q)
    np.argsort: np.argsort(n, kind="stable") | np.argsort(-x)[:2]
    np.array: np.array([v, k]) | np.array([[v, w], [1.0, 2.0]]) | np.array([x, y])
    np.array: np.array((k, q)) | np.array([v], dtype=np.int64)
    np.array: np.array([2 * i for i in x]) | np.array([[i * j for i in range(3)] for j in range(2)])
    np.asarray: r = np.asarray(y); r[k] = 1; np.asarray([v, w])
    np.asarray: r = np.asarray(y); r += 1; np.log(y, np.asarray(y)); [i for i in y]
    np.allclose: np.allclose(n, k, 1)
    np.average: np.average(x, weights=y) | np.average(x, weights=n)
    np.bincount: np.bincount(n, minlength=k)
    np.isclose: np.isclose(x, v, atol=0.5) | np.isclose(k, w)
    np.nan_to_num: np.nan_to_num(A / y, nan=k, posinf=v, neginf=-1) | np.nan_to_num(v)
    np.nanargmin: np.nanargmin(A)
    np.nanmean: np.nanmean(A, axis=0)
    np.broadcast_to: np.broadcast_to(x, (2, q))
    np.clip: np.clip(x, v, w) | np.clip(n, 0, 1) | x.clip(0.1, None) | np.clip(v, 0, 1)
    ndarray.clip: n.clip(k, q)
    np.concatenate: np.concatenate([x, y]) | np.concatenate((A, A), axis=1)
    np.copyto: np.copyto(y, y[::-1])
    np.diag: r = np.diag(A); A[0, 0] = 7; r | np.diag(A, k) | np.diag(A * 2) + 1
    np.diag: r = np.diag(A * 2); r
    np.dot: np.dot(A, y, y) | np.dot(A, A, out=A) | np.dot(v, x)
    ndarray.dot: A.dot(x)
    np.einsum: np.einsum("ab,b->a", A, x) | r = np.einsum("aa->a", A); r += 1; A
    np.empty: np.empty((q, 2)).shape
    np.empty_like: np.empty_like(A).shape
    np.extract: np.extract(m, x)
    np.fill_diagonal: np.fill_diagonal(A, v) | np.fill_diagonal(A, y)
    np.fill_diagonal: np.fill_diagonal(A[1:], A[0])
    np.full: np.full(q, v) | np.full(2, 100 * q, np.uint8)
    np.histogram: np.histogram(x, 3)
    np.indices: np.indices((q, 2))
    np.insert: np.insert(x, k, v)
    np.interp: np.interp(v, x, y)
    np.ix_: A[np.ix_(n, n)]
    np.matmul: np.matmul(A, y, y)
    np.median: np.median(A, axis=0) | np.median([v, w])
    np.moveaxis: np.moveaxis(A, 0, k)
    np.put: np.put(y, n, v)
    np.putmask: np.putmask(y, m, v)
    np.reshape: np.reshape(A, (q, -1)) | np.reshape(x, (-1, 1))
    np.round: np.round(x, 2) | np.round(v, k)
    np.searchsorted: np.searchsorted(np.sort(x), v) | np.searchsorted(x, v)
    np.searchsorted: np.searchsorted(np.sort(n), k, side="right")
    ndarray.searchsorted: np.sort(x).searchsorted(v)
    np.select: np.select([m], [x], v)
    np.squeeze: np.squeeze(x[:, None], 1)
    ndarray.squeeze: x[None].squeeze(0)
    np.swapaxes: np.swapaxes(A, 0, k)
    ndarray.swapaxes: A.swapaxes(0, 1)
    np.take: np.take(x, n)
    ndarray.take: x.take(n)
    np.take_along_axis: np.take_along_axis(x, n, 0)
    np.tensordot: np.tensordot(A, x, 1)
    np.unique: np.unique(n, return_counts=True)
    np.unravel_index: np.unravel_index(k, A.shape)
    np.where: np.where(m, x, 0) | np.where(v > 0, v, k) | np.where(m, n, 0.5)
    np.linalg.eigh: np.linalg.eigh(A)[0] | r, s = np.linalg.eigh(A); (s * r) @ s.T
    np.linalg.lstsq: np.linalg.lstsq(np.nan_to_num(A, True, 0, 0, 0), x)[0]
    np.linalg.matrix_power: np.linalg.matrix_power(A, q)
    np.linalg.solve: np.linalg.solve(A, x)
    np.lib.stride_tricks.sliding_window_view: np.lib.stride_tricks.sliding_window_view(x, q)
    np.finfo: np.finfo(np.float64).eps
    np.iinfo: np.iinfo(n.dtype).max
    enumerate: [j * i + 1 / (i - 4) for i, j in enumerate(x)]
    np.ndindex: [i[0] + 2 * i[1] for i in np.ndindex(A.shape)]
    np.ndenumerate: [i[1] * j for i, j in np.ndenumerate(A.T)]
    numba.prange: [i for i in numba.prange(q)]
    numba.literal_unroll: [i for i in (v, w)]
    math.comb: math.comb(q, k)
    math.fsum: math.fsum(x)
    ndarray.astype: x.astype(np.int64) | n.astype(np.uint8) | x.astype(bool) | n.astype(x.dtype)
    ndarray.astype: x.astype("float32")
    ndarray.dtype: np.zeros(2, n.dtype)
    dtype.type: n.dtype.type(v)
    ndarray.fill: A.fill(v) | n.fill(v)
    ndarray.flat: A.flat[k] | A.T.flat[k] = v; A | [i for i in A.T.flat]
    ndarray.item: x.item() | A.item(k)
    ndarray.ravel: A.ravel()[k] = v; A | x.ravel()[k] = v; x
    ndarray.repeat: x.repeat(q)
    ndarray.reshape: A.reshape(q, -1) | A.T.reshape(-1) | y.reshape((q, 1))[0] = v; y
    ndarray.reshape: y[::1].reshape(k)
    number.item: x[k].item() | n[k].item() + 255 | m[k].item()
    number.real: v.real
    range.start: range(k, q).start
    range.stop: range(k, q).stop
    range.step: range(k, q, 2).step
    range: [i * 2**20 * 2**20 for i in range(n[0])] | list(range(q, -2, -2)) | len(range(0, 5, q))
    tuple.index: (k, q, 1).index(1)
    tuple: tuple((k, v))
    list: list(x) | list(x)[k] | r = list(x); r[k] = v; r | list(n)[k:q] | list(n) + [k] | [v] * q
    list: list(x) == list(y)
    list.append: r = [1.5]; r.append(k); r
    list.clear: r = list(x); r.clear(); r
    list.copy: r = list(x); s = r.copy(); s[k] = 0; r, s
    list.count: list(n).count(k)
    list.extend: r = list(x); r.extend(y); r
    list.index: list(n).index(k)
    list.insert: r = list(x); r.insert(k, v); r
    list.pop: r = list(x); r.pop(k), r
    list.remove: r = list(n); r.remove(k); r
    list.reverse: r = list(x); r.reverse(); r
    list.sort: r = list(x); r.sort(reverse=True); r
    sorted: sorted(x) | sorted(range(40), key=lambda i: i % 3, reverse=True)
    sorted: sorted([(i, -i) for i in n]) | sorted(set(n))
    dict: r = dict(); r[k] = v; r[q] | q in {k: v}
    dict.clear: r = {k: v}; r.clear(); len(r)
    dict.copy: r = {k: v}; s = r.copy(); s[k] = w; r[k]
    dict.get: {k: v}.get(q, w)
    dict.items: [i * j for i, j in {k: v, q: w}.items()]
    dict.keys: list({k: v, q: w}.keys())
    dict.pop: {k: v}.pop(q)
    dict.setdefault: r = {k: v}; r.setdefault(q, w); r[q]
    dict.values: list({k: v, q: w}.values())
    set: len(set(n)) | k in set(n)
    set.add: r = {k}; r.add(q); len(r)
    set.discard: r = {k}; r.discard(q); len(r)
    len: len(A)
    slice: x[slice(k, q)]
    isinstance: isinstance(v, float)
    hasattr: hasattr(x, "shape")
    print: print()
    iter: [i for i in iter(x)]
    next: next(iter(n))
    enumerate: [i * j for i, j in enumerate(x, k)]
    zip: [i * j for i, j in zip(x, n)]
    round: round(v) | round(v, 2) | round(float(v), 2) | round(k) | round(2.675 + 0 * int(q), 2)
    str: str(k) | f"{v} and {k}"
    abs: abs(x)
    bool: bool(x) | bool(list(x))
    float: float("-inf") | float(x[k]) * 0.1
    int: int(n[0]) - int(n[1])
    pow: pow(2, -q)
    operator.is_: r = None if k else v; r is None, r == 1.0, not r
    operator.is_not: r = None if k else v; r + 1 if r is not None else w
    operator.delitem: r = list(x); del r[k]; r
    operator.contains: v in x | k in list(n) | k in (1, 2) | k in range(q)
    operator.not_: not v | not m
    operator.neg: -x | -n | -v | -k | -n[0]
    operator.pos: +x | +k
    operator.invert: ~m | ~n | ~k | ~m[0]
    operator.matmul: A @ x | n @ n | m @ m
    operator.imatmul: r = A; r @= A; A
    operator.add: (int(k) > 0) + (int(q) > 0) | m + m | k + 2**62 + 2**62 | n[0] + 200
    operator.add: x[0] + 0.1 == 0.1 + x[0]
    operator.mul: (v > 0) * (w > 0) | 2**62 * k | m * 2 | n * 100
    operator.truediv: int(k) / int(q) | float(v) / float(w) | n / 1000
    operator.floordiv: float(v) // float(w)
    operator.mod: float(v) % float(w)
    operator.pow: float(v) ** float(w) | v**3 | v**-1 | v**k | x**2 | x**0.5 | x**-1.0
    operator.pow: float(v) ** 2
    operator.gt: x > 0.1 | n > -1 | n > 1000
    operator.getitem: x[k] | A[k] | A[k, q] | A[:, k] | x[k:q] | x[::k] | A[k:, None, ::-1]
    operator.getitem: A[..., k] | x[n] | x[m] | A[m] | A[...] | r = x[...]; r += 1; x
    operator.getitem: A[:, m] | A[n, :] | A[k, n] | A[m, k] | A[k:q, n] | A[n, n] | A[A > 0]
    operator.getitem: x[[0, -1]] | x[n[0]] | (v, w)[k] | A[n[:, None], n]
    operator.setitem: x[k] = v; x | n[k] = v; n | n[0] = 100 * q; n | A[k] = y; A
    operator.setitem: A[:, k] = A[0]; A | x[k:q] = v; x | y[1:] = y[:-1]; y
    operator.setitem: x[n] = y; x | x[m] = v; x | A[:, m] = v; A | A[n, k] = x; A | A[n, n] = x; A
    operator.setitem: A[A > 0] += 1; A | y[:2] = v, w; y | m[k] = v; m | A[k][q] = v; A
"""


def _operators():
    for name, sign in zip(_SIGNS.split()[::2], _SIGNS.split()[1::2], strict=True):
        pairs = ["n,n", "n,2", "k,q", "n[0],n[1]"] + (
            [] if name in _BITWISE else ["x,y", "v,w", "x,n"]
        )
        if name == "truediv":  # arguments count as NumPy's numbers
            pairs.remove("k,q")
        key = f"operator.{name}_" if name in ("and", "or") else f"operator.{name}"
        yield from ((key, pair.replace(",", f" {sign} ")) for pair in pairs)
        if sign not in ("<", "<=", ">", ">=", "==", "!="):
            a = "n" if name in _BITWISE else "y"
            yield f"operator.i{name}", f"r = {a}[1:]; r {sign}= {a}[:-1]; r"
            yield f"operator.i{name}", f"{a}[k] {sign}= 2; {a}"


def _ufuncs():
    for ufunc, name in allowed.BY_NUMPY.items():
        if isinstance(ufunc, np.ufunc) and ufunc is not np.matmul:
            takes_reals = any(one.startswith("d" * ufunc.nin) for one in ufunc.types)
            forms = ["x, y", "v, w", "n, n"] if takes_reals else ["n, n", "k, q"]
            for form in ["x, n"] if ufunc is np.ldexp else forms:
                yield name, f"{name}({', '.join(form.split(', ')[: ufunc.nin])})"
            if ufunc.nout == 1 and ufunc is not np.ldexp:
                a = "y" if takes_reals else "n"
                yield (
                    name,
                    f"{name}({', '.join([f'{a}[:-1]', a + '[k:]'][: ufunc.nin])}, out={a}[1:])",
                )


def _all():
    for forms, names in _FORMS.items():
        for form in forms.split(" | "):
            owner = re.match(r"(np\.linalg\.|np\.|math\.|f)?", form)[0]
            prefix = {"f": "", "": "ndarray."}.get(owner, owner)
            yield from ((prefix + name, re.sub(r"\bf\b", name, form)) for name in names.split())
    for row in _LINES.strip().splitlines():
        name, _, lines = row.strip().partition(": ")
        yield from ((name, line) for line in lines.split(" | "))
    yield from _operators()
    yield from _ufuncs()


CASES = list(dict.fromkeys(_all()))
