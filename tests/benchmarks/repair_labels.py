"""The checks against technicians' labels: python -m tests.benchmarks.repair_labels FILE...

Files with `<quantity>_label` columns (1 flagged, 0 not) give precision and recall. Files with NERRS
codes in `do_flag` show what becomes of real hypoxia and of probes out of the water.
"""

import sys

import pandas as pd

from gateway.pipeline.series import Series
from gateway.records import Flag, Origin
from tests.benchmarks.repair_rig import farm, ioos_qc_doubts, read, windows_of

SPIKES = {"water_temp": 4, "ph": 1, "do": 3, "spcond": 100}
FLAT_HOURS = (2, 6, 12)


def samples_of(table):
    windows = windows_of(table)
    samples = Series("site", farm(["site"])).update(windows, max(windows), {})
    rows = [
        (s.quantity, s.time, s.flag in (Flag.SUSPECT, Flag.FAIL), s.origin != Origin.MEASURED)
        for s in samples
    ]
    frame = pd.DataFrame(rows, columns=["quantity", "time", "flagged", "replaced"])
    return frame.set_index(["quantity", "time"]).sort_index()


def labelled_rows(table, samples):
    for name, spike in SPIKES.items():
        rows = table[table[name].notna() & table[f"{name}_label"].notna()]
        verdicts = {"Pondwatch": samples.flagged[name].reindex(rows.index, fill_value=False)}
        for hours in FLAT_HOURS:
            if (doubts := ioos_qc_doubts(table[name], spike, hours)) is not None:
                verdicts[f"ioos_qc, flat for {hours} h"] = doubts[rows.index]
        for method, flagged in verdicts.items():
            label = rows[f"{name}_label"] == 1
            yield name, method, label.sum(), flagged.sum(), (label & flagged).sum()


def coded_rows(table, samples):
    do = samples.loc["do"].reindex(table.index)
    peer = ioos_qc_doubts(table.do, SPIKES["do"], FLAT_HOURS[0])
    for code, pattern in {
        "hypoxia (CDA)": "CDA",
        "out of the water (GOW)": "GOW",
        "passed": "^<0>$",
    }.items():
        rows = table.do_flag.str.strip().str.contains(pattern, na=False) & table.do.notna()
        theirs = None if peer is None else peer[rows].sum()
        yield code, rows.sum(), do.flagged[rows].sum(), do.replaced[rows].sum(), theirs


def main(paths):
    labelled, coded = [], []
    for path in paths:
        table = read(path)
        table = table[~table.index.duplicated()].sort_index()
        if "do_label" in table:
            labelled += labelled_rows(table, samples_of(table))
        else:
            coded += coded_rows(table, samples_of(table))
    if labelled:
        rows = pd.DataFrame(labelled, columns=["quantity", "method", "labelled", "flagged", "both"])
        totals = (
            pd.concat([rows, rows.assign(quantity="all")]).groupby(["quantity", "method"]).sum()
        )
        totals["precision"] = totals.both / totals.flagged
        totals["recall"] = totals.both / totals.labelled
        print(totals.round(3).to_string())
    if coded:
        columns = ["DO coded as", "samples", "flagged", "replaced", "flagged by ioos_qc"]
        print(pd.DataFrame(coded, columns=columns).groupby(columns[0]).sum(min_count=1).to_string())


if __name__ == "__main__":
    main(sys.argv[1:])
