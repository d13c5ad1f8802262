import pytest

from tests.commands import pondwatch, pondwatch_json, refusal

RAIN = [5, 9, 2, 7, 4, 8, 3, 6, 9]
TABLE = ["year,rain,variety,tonnes"] + [
    f"{2010 + n},{rain},common,{100 + 4 * n + 3 * rain}" for n, rain in enumerate(RAIN)
]
NEXT_YEAR = "2019,2,common,"


def test_blank_rows_are_forecast_and_every_method_is_tested(table):
    result = pondwatch_json("yield", table([*TABLE, NEXT_YEAR, "2020,,,"]))
    first, second = result["forecast"]
    assert (first["year"], first["predicted"]) == (2019, pytest.approx(142, rel=0.04))
    assert second["low"] < second["predicted"] < second["high"]
    assert result["test_years"] == [2015, 2016, 2017, 2018]
    tested = {entry["method"]: entry for entry in result["backtest"]}
    assert len(tested) == 7
    assert tested["default"]["factors"] == tested["rsbp"]["factors"] == ["rain"]
    assert tested["last-year"]["one_year_ahead"]["predicted"] == [128, 144, 133, 146]
    assert tested["last-year"]["all_at_once"]["predicted"] == [128] * 4


def test_seasons_in_any_order_with_no_factors(table):
    rows = [f"{50 + n},{2000 + n}/{n + 1:02}" for n in range(9, -1, -1)]
    options = ["--year", "season", "--target", "catch", "--method", "trend"]
    text = pondwatch("yield", table(["catch,season", ",2010/11", *rows, rows[0]]), *options)
    assert text.split()[-4:] == ["2010", "60", "60", "60"]
    assert "Left out rsbp: it needs a factor" in text


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([*TABLE[:5], NEXT_YEAR], [], "too few rows: 'tonnes' is given for 4 years"),
        ([*TABLE, "2012,1,common,99"], [], "rows 3 and 10 are both for 2012"),
        ([*TABLE, "219,1,common,99"], [], "mistyped year"),
        ([*TABLE, ",1,common,99"], [], "a blank in data row 10"),
        ([*TABLE, "2019,lots,common,99"], [], "'lots' in data row 10"),
        (TABLE, ["--target", "variety"], "does not hold yields"),
        ([*TABLE, "2009,1,common,0"], ["--method", "gm11"], "above zero"),
    ],
)
def test_refusals_name_the_cause(table, lines, options, message):
    assert message in refusal("yield", table(lines), *options)
