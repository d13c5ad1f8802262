"""Real hypoxia and real watering, from public recordings, are left as they were measured."""

from tests.benchmarks.repair_labels import samples_of, wettings
from tests.benchmarks.repair_rig import read


def test_hypoxia_that_technicians_confirmed_is_left_alone(shared):
    table = read(shared / "data/estuaries/gndbl_2021.csv")
    hypoxic = table.index[table.do_flag.str.contains("CDA", na=False) & table.do.notna()]
    do = samples_of(table).loc["do"].loc[hypoxic]
    assert len(do) > 50
    assert not (do.flagged | do.replaced).any()


def test_rain_is_not_a_spike(shared):
    table = read(shared / "data/soil/ohio_10cm.csv")
    count, flagged, *_ = wettings(table, samples_of(table))
    assert count > 10
    assert flagged == 0
