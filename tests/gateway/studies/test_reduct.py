import pytest

from tests.commands import pondwatch, pondwatch_json, refusal

PONDS = [
    "pond,aerator,[red]天气,feed,kill",
    "A,off,cloud,1,yes",
    "B,off,sun,1,no",
    "C,on,cloud,2,no",
    "D,on,sun,1,no",
    "E,off,cloud,2,yes",
]
NUMBERS = ["do,kill"] + [f"{do},{'yes' if do < 2 else 'no'}" for do in (0.5, 1.5, 2.5, 3, 4, 9.5)]


def test_reduct_core_and_rules(table):
    result = pondwatch_json("reduct", table(PONDS), "--matrix")
    assert result["reduct"] == result["core"] == ["aerator", "[red]天气"]
    assert list(result["left_out"]) == ["pond"]
    assert result["matrix"][0] == {"rows": [1, 2], "columns": ["[red]天气"]}
    assert len(result["matrix"]) == 6
    text = pondwatch("reduct", table(PONDS), "--min-coverage", 0.9)
    assert "100%     2  If aerator is off and [red]天气 is cloud, then kill is yes" in text
    assert "kill is no" not in text


@pytest.mark.parametrize(
    ("way", "rule"),
    [
        ("entropy", "If do is at most 2, then kill is yes"),
        ("width", "If do is over 5, then kill is no"),
        ("frequency", "If do is over 2.75, then kill is no"),
        ("change", "If do changed by at most 66.7 %, then kill is no"),
    ],
)
def test_each_way_of_cutting_reads_in_words(table, way, rule):
    result = pondwatch_json("reduct", table(NUMBERS), "--discretise", way, "--bins", 2)
    assert result["rules"][0]["text"] == rule


def test_columns_can_be_chosen(table):
    assert pondwatch_json("reduct", table(PONDS), "--factors", "POND,#4")["reduct"] == ["pond"]
    result = pondwatch_json("reduct", table(PONDS), "--decision", "feed", "--ignore", "kill")
    assert result["columns"] == ["aerator", "[red]天气"]
    assert not result["consistent"]


def test_a_last_column_of_remarks_is_not_the_decision(table):
    result = pondwatch_json("reduct", table(["a,d,Notes", "x,1,checked", "y,2,", "y,2,late"]))
    assert (result["decision"], result["columns"]) == ("d", ["a"])


def test_blanks_tell_no_rows_apart(table):
    result = pondwatch_json("reduct", table(["a,b,d", "x,p,1", ",q,2", "x,q,"]))
    assert (result["reduct"], result["rows"]) == (["b"], 2)


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (PONDS, ["--decision", "kil"], "did you mean 'kill'"),
        (["a,d", "1,x", "2,x"], [], "'d' has 1"),
        (["d", "x", "y"], [], "no column is left"),
        ([*NUMBERS, "4.o,no"], [], "'4.o' in data row 7"),
    ],
)
def test_refusals_name_the_cause(table, lines, options, message):
    assert message in refusal("reduct", table(lines), *options)
