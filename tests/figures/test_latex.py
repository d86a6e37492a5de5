import pytest

import banditlab as bl
from banditlab.figures import latex


def test_the_table_is_the_summary():
    # Without noise UCB tries each arm once, so after two rounds its regret is the gap.
    result = bl.run(bl.envs.MultiArmed([0, 0.25], noise=0), {"a_b & c": bl.policies.UCB()}, 2)
    assert result.to_latex(digits=2).splitlines() == [
        r"\begin{tabular}{lrrrrr}",
        r"\toprule",
        r"Policy & Mean dynamic regret & Std. error & 5\% & Median & 95\% \\",
        r"\midrule",
        r"a\_b \& c & $0.25$ & -- & $0.25$ & $0.25$ & $0.25$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    with pytest.raises(ValueError, match="digits must be"):
        result.to_latex(digits=-1)


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("$#%~^", r"\$\#\%\textasciitilde{}\textasciicircum{}"),
        ("[a]*", "{[}a]{*}"),
        ("γ<1", r"$\gamma$$<$1"),
        ("a---b\n\nc", "a-{}-{}-b  c"),
    ],
)
def test_text_stays_text(text, escaped):
    assert latex.escape(text) == escaped


@pytest.mark.parametrize(
    ("errors", "digits"),
    [([140.0], 0), ([14.2, 4.4], 0), ([4.4], 1), ([14.0, 0.03], 2), ([0.0, float("nan")], 1)],
)
def test_digits_follow_the_standard_errors(errors, digits):
    assert latex.decimals(errors) == digits
