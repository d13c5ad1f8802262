from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.commands import pondwatch, pondwatch_json, refusal

QUICK = ["--methods", "pso-bp", "--seeds", 1, "--hidden", 4]


def pond(rows=300, minutes=15):
    rng = np.random.default_rng(0)
    sun = np.sin(2 * np.pi * np.arange(rows) * minutes / 1440)
    values = np.array([26, 8, 7]) + np.outer(sun, [2, 0.3, 3]) + rng.normal(0, 0.01, (rows, 3))
    start = datetime(2026, 3, 1, tzinfo=UTC)
    return ["time,water_temp,ph,do"] + [
        f"{(start + timedelta(minutes=minutes * n)).isoformat()},{temp:.3f},{ph:.3f},{do:.3f}"
        for n, (temp, ph, do) in enumerate(values)
    ]


def by_method(results):
    return {result["method"]: result for result in results}


def test_next_sample_runs_every_method_and_draws_plots(table, tmp_path):
    lines = pond()
    result = pondwatch_json("compare", table(lines), "--seeds", 2, "--plots", tmp_path / "plots")
    results = by_method(result["results"])
    assert list(results) == [
        *("bp", "pso-bp", "apso-bp", "ga-bp", "ga-lm", "woa-bp", "ga-woa-bp"),
        *("svr", "persistence", "pondwatch"),
    ]
    assert (result["train_rows"], result["test_rows"]) == (254, 45)
    steps = np.diff([float(line.split(",")[-1]) for line in lines[-46:]])
    assert results["persistence"]["mae"] == pytest.approx(np.abs(steps).mean())
    assert results["pondwatch"]["mae"] < 0.7 * results["persistence"]["mae"]
    assert results["bp"]["spread"]["rmse"] > 0
    for name in ("convergence.png", "predicted.png"):
        assert (tmp_path / "plots" / name).read_bytes().startswith(b"\x89PNG")


def test_no_method_sees_the_sample_that_it_predicts(table):
    lines = pond(120)
    time, temp, ph, do = lines[-1].split(",")

    def squared_errors(shift):
        changed = [*lines[:-1], f"{time},{temp},{ph},{float(do) + shift:.3f}"]
        result = pondwatch_json("compare", table(changed), *QUICK)
        return np.array([entry["mse"] for entry in result["results"]]) * result["test_rows"]

    # With every prediction fixed, the sum of squares is a parabola in the last actual value.
    assert squared_errors(-1) - 2 * squared_errors(0) + squared_errors(1) == pytest.approx(2)


def test_hourly_samples_are_forecast_an_hour_ahead_and_never_across_a_gap(table):
    lines = pond(102, minutes=60)
    del lines[50]
    text = pondwatch("compare", table(lines), *QUICK, "--target", "pH")
    assert "ph, 60 minutes ahead" in text
    assert "Trained on 84 rows, tested on the 15 after them" in text


def test_repairing_beats_keeping_bad_rows(table):
    result = pondwatch_json("compare", table(pond()), *QUICK, "--experiment", "repair")
    repairs, after = by_method(result["results"]), by_method(result["treatments"])
    assert max(repairs["pso-bp"]["mae"], repairs["pondwatch"]["mae"]) < 0.3
    assert repairs["keep"]["mae"] > 5
    assert list(after) == ["repair by pso-bp", "repair by pondwatch", "delete", "keep"]
    assert after["repair by pso-bp"]["rmse"] < after["keep"]["rmse"]


@pytest.mark.parametrize("header", [None, "water_temp,ph,do", "a,b,do"])
def test_estimating_from_a_recording_or_a_plain_table(table, header):
    lines = pond(100) if header is None else [header] + [x.split(",", 1)[1] for x in pond(100)[1:]]
    inputs = "b" if header == "a,b,do" else "pH"
    result = pondwatch_json(
        "compare", table(lines), *QUICK, "--experiment", "estimate", "--inputs", inputs
    )
    assert result["inputs"] == [inputs.lower()]
    assert by_method(result["results"])["pondwatch"]["r2"] > 0.95


def test_persistence_is_not_told_the_answer_by_a_replicate(table):
    header, *lines = pond(60)
    replicates = [line.replace(",2", ",1", 1) for line in lines]
    options = "--experiment", "estimate", "--test-share", 0.2
    result = pondwatch_json("compare", table([header, *lines, *replicates]), *QUICK, *options)
    steps = np.diff([float(line.split(",")[-1]) for line in lines[-13:]])
    assert by_method(result["results"])["persistence"]["mae"] == pytest.approx(np.abs(steps).mean())


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (pond(20), [], "too few rows: 19"),
        (pond(1), [], "too few rows: 0"),
        (pond(40), ["--target", "soil_ph"], "no quantity 'soil_ph'"),
        (pond(40), ["--station", "date"], "did you mean 'data'"),
        (pond(40), ["--methods", "pso"], "choose from"),
        (pond(40), ["--experiment", "repair", "--inputs", "do"], "needs another column"),
    ],
)
def test_refusals_name_the_cause(table, lines, options, message):
    assert message in refusal("compare", table(lines), *options)
