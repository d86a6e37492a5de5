import numpy as np
import pandas as pd
import pytest

from banditlab.data import classification, read_table

DAYS = pd.date_range("2023-01-05 13:30", periods=30, freq="17D")
LABELS = np.resize(["a", "b"], 30)


def bandit(days, **options):
    return classification(pd.DataFrame({"day": days, "label": LABELS[: len(days)]}), **options)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d-%b-%y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d"),
        *("%B %d, %Y", "%d. %b %Y", "%A, %d %B %Y", "%d%b%Y", "%Y年%m月%d日", "%b. %dth %Y"),
        *("%m/%d/%Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%dT%H:%M:%S+02:00"),
    ],
)
def test_any_spelling_counts_as_time(spelling):
    env, spelled = bandit(DAYS.strftime(spelling)), DAYS.strftime(spelling)
    np.testing.assert_allclose(env.contexts, bandit(np.arange(30.0) / 7).contexts, atol=1e-12)
    first = pd.DataFrame({"day": spelled[:1]})  # on its own, 05/01/2023 could be either day
    np.testing.assert_allclose(env.encode(first), env.contexts[:1])


@pytest.mark.parametrize("spelling", ["%b-%y", "%B-%y", "%b '%y"])
def test_months_with_short_years(spelling):
    months = pd.date_range("1998-11", periods=30, freq="MS")
    assert bandit(months.strftime(spelling)) == bandit(months.strftime("%Y-%m-%d"))
    assert bandit(["Dec-22", "Jan-23"]) == bandit(["2022-12-01", "2023-01-01"])


def test_a_file_gives_iso_dates(tmp_path):
    (path := tmp_path / "days.csv").write_text(
        "day,month,n\n1/31/24 12:05 am,Jan 2024,1\nN/A,2024-03,2\n12/31/9999,12/2024,3\n"
    )
    table = read_table(path).fillna("none")
    assert table.day.tolist() == ["2024-01-31 00:05", "none", "none"]
    assert table.month.tolist() == ["2024-01-01", "2024-03-01", "2024-12-01"]
    assert read_table(path, text="month").month[0] == "Jan 2024"


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("dmy", ["2003-02-01", "2006-05-04", "2001-08-07"]),
        ("mdy", ["2003-01-02", "2006-04-05", "2001-07-08"]),
        ("ymd", ["2001-02-03", "2004-05-06", "2007-08-01"]),
    ],
)
def test_an_open_order_is_asked_for_and_remembered(order, expected):
    days = ["01/02/03", "04/05/06", "07/08/01"]
    with pytest.raises(ValueError, match=f"'day', row 0: '01/02/03' could be.*order='{order}'"):
        bandit(days)
    env = bandit(days, date_order=order)
    assert env == bandit(expected)
    np.testing.assert_allclose(env.encode(pd.DataFrame({"day": days})), env.contexts)


@pytest.mark.parametrize(
    ("days", "options", "message"),
    [
        (["2024-01-31", "2024-02-30", "2024-03-01"], {}, "row 1: '2024-02-30' is no date"),
        (["5 Jan 2024", "6 Jan 2024", "soon"], {}, "row 2: 'soon' is no date.*missing="),
        (["31/01/2024", "01/31/2024", "30/01/2024"], {}, "row 1: .* is no date"),
        (["31/01/2024", "01/02/2024"], {"date_order": "mdy"}, "row 0: .* in the order 'mdy'"),
        (["5. März 2024", "6. Mai 2024"], {}, "row 0: .* is no date"),
        (["05-Jan-48", "05-Jan-52"], {}, "no century"),
        (["Jan-30", "Jan-31", "Feb-01"], {}, "row 0: 'Jan-30' could be a month or a day"),
        (["2024-01-01", "2024-01-02"], {"date_order": "first"}, "date_order"),
    ],
)
def test_refusals(days, options, message):
    with pytest.raises(ValueError, match=message):
        bandit(days, **options)


@pytest.mark.parametrize(
    "codes", [["40-47-84", "60-83-71"], ["2011-12", "2012-13"], ["10-20", "20-30"], ["May", "June"]]
)
def test_codes_that_resemble_dates_stay_categories(codes):
    assert "as 2 categories" in str(bandit(codes).report)
