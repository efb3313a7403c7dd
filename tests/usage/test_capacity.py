"""Queues' figures, held against the truth of recordings, and the verdicts on staged incidents."""

import pytest
from folding import imported, part, read_gzip
from stores import APP, RECORDINGS, busy_cluster, cli, cli_json, container, record
from true_usage import true_levels

import clew
from clew.events.text.times import utc_ms, utc_text
from clew.explain.capacity import levels
from clew.explain.capacity.figures import Stretch
from clew.explain.capacity.heat import heat_map
from clew.explain.capacity.reservations import reservations_by_app
from clew.replay.opening import reading

HOUR = 3_600_000


def span_of(store):
    return store.sql("SELECT min(epoch_ms) AS first, max(epoch_ms) AS last FROM events")[0].values()


def mean(times):
    return sum(mb * ms for mb, ms in times.items()) / times.total()


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "how"), [("admin-1", "import"), ("restart-1", "import"), ("resizing-1", "run")])
def test_means_percentiles_and_peaks_are_the_true_ones(recorded, name, how):
    store = recorded(name, how)
    first, last = span_of(store)
    for window in (first, last), (first + 50_000, first + 110_000):
        rows = store.capacity(*map(utc_text, window))
        assert len(rows) > 1
        for row in rows:
            times = true_levels(name, row["id"], *window)
            assert row["complete"] and row["peak_mb"] == max(times)
            assert row["mean_mb"] == pytest.approx(mean(times), abs=0.06)
            below = sum(ms for mb, ms in times.items() if mb < row["p95_mb"])
            assert below < 0.95 * times.total() <= below + times[row["p95_mb"]]


def test_time_against_the_guarantee(demo):
    (etl,) = (row for row in demo().capacity("02:55", "03:05") if row["id"] == "root.etl")
    assert etl["idle_guarantee_mb"] == pytest.approx(131072 - etl["mean_mb"]) and etl["above_guarantee_s"] == 0
    (adhoc,) = (row for row in demo().capacity() if row["id"] == "root.adhoc")
    # 71 GB is above its guarantee only while a node is unhealthy: 03:16:04 to 03:18:01, and 03:18:06 to 03:19:50.
    assert adhoc["above_guarantee_s"] == pytest.approx(117 + 104, abs=2)


def test_a_long_window_keeps_its_peaks(recorded, monkeypatch):
    exact = recorded("admin-1").capacity()
    monkeypatch.setattr(levels, "MOST_REPLAYED", 1000)
    monkeypatch.setattr(levels, "MOST_FOR_PEAKS", 10_000)
    sampled = recorded("admin-1").capacity()
    assert [row["peak_mb"] for row in sampled] == [row["peak_mb"] for row in exact]
    assert [row["mean_mb"] for row in sampled] == pytest.approx([row["mean_mb"] for row in exact], rel=0.01)
    assert "at the end of each second" in cli("capacity", recorded("admin-1").path).stderr


@pytest.mark.parametrize("name", ["fair-1", "partitions-1"])
def test_reservations_are_sized_by_later_lines(recorded, name):
    store = recorded(name)
    first, _ = span_of(store)
    window = first + 5_000, first + 100_000  # The truth is taken after commands, so it misdates later timers' work.
    for row in store.capacity(*map(utc_text, window)):
        times = true_levels(name, row["id"], *window)
        assert (row["mean_mb"], row["peak_mb"]) == (pytest.approx(mean(times), abs=0.06), max(times))
    assert "a reservation has no size in the log" in cli("capacity", store.path).stderr


def test_what_stays_reserved_sizes_the_others_and_the_first_to_end_is_an_estimate(tmp_path):
    made = [
        (10, "container.state", container(n), {"old": "NEW", "new": "RESERVED", "node": f"h{n}:1"}) for n in (7, 8, 9)
    ]
    left = (20, 7, 5120), (30, 8, 2048), (40, 9, 0)
    ends = [(second, "reservation.ended", APP, {"node": f"h{n}:1", "left_mb": mb}) for second, n, mb in left]
    record(tmp_path / "a.db", [*busy_cluster(containers=2), *made, *ends])
    with reading(tmp_path / "a.db") as reader:
        sizes = [(one.memory_mb, one.is_estimate) for one in reservations_by_app(reader, [APP])[APP]]
    assert sizes == [(1024, True), (3072, False), (2048, False)]


def test_what_a_rotated_log_does_not_size_gives_a_lower_bound(tmp_path):
    store = clew.open(imported(tmp_path, part(read_gzip(RECORDINGS / "workloads/fair/fair-1.log.gz"), 0.4, 0.5)))
    root, times = store.capacity()[0], true_levels("fair-1", "root", *span_of(store))
    assert not root["complete"] and 0 < root["mean_mb"] < mean(times)
    assert "lower bounds" in cli("capacity", store.path).stderr


def test_a_gap_is_left_out_and_counted(demo):
    root = demo((0, 0.4), (0.6, 1)).capacity()[0]
    assert not root["complete"] and root["covered_s"] == pytest.approx(2581.6 - 427, abs=1)


@pytest.mark.parametrize(
    ("incident", "verdict", "words"),
    [("queue-max", "too-little", "at its maximum"), ("am-limit", "other-limit", "with memory to spare")],
)
def test_the_queue_of_a_staged_wait_gets_its_verdict(tmp_path, incident, verdict, words):
    store = clew.open(tmp_path / "a.db")
    store.run(RECORDINGS / f"incidents/{incident}.jsonl.gz")
    rows = store.capacity()
    assert [words in row["advice"] for row in rows if row["verdict"] == verdict] == [True]
    assert "too-much" in [row["verdict"] for row in rows]


def test_the_heat_map_is_by_local_hour():
    monday = utc_ms("2026-03-02 00:00:00")

    def stretch(from_h, to_h, used_mb):
        return Stretch(
            monday + round(from_h * HOUR), monday + round(to_h * HOUR), used_mb, 0, 0, False, 0, False, False
        )

    week = heat_map([stretch(0, 1, 100), stretch(1, 2.5, 300), stretch(2.5, 19, None), stretch(19, 20, 7)], "+05:30")
    assert week[0][4:9] == [None, 100, 200, 300, None] and week[1][:3] == [7, 7, None]


def test_the_page_and_the_terminal(demo, tmp_path):
    path, page = demo().path, tmp_path / "capacity.html"
    assert cli_json("capacity", path) == demo().capacity()
    assert "Other limit  root.reports had work waiting for 28 min 20 s" in cli("capacity", path, "--html", page).stdout
    html = page.read_text("utf-8")
    assert html.count('aria-label="Heat map') == 4 and "<title>Mon 03:00: " in html and "<script" not in html
    page.write_text("notes")
    assert "left as it is" in cli("capacity", path, "--html", page).stderr and page.read_text() == "notes"
