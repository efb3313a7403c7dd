"""The page's data, against the rest of clew."""

import json
import random
from itertools import groupby

import pytest
from captured_rm import API, rounds, write_rounds
from logs import wait_until
from page_stores import THIRD
from serving import FIRST, SECOND
from stores import APP, RECORDINGS, START_MS, busy_cluster, cli, container, record

import clew
from clew.web.views import findings
from clew.web.views.caches import GrowingCache
from clew.web.views.samples import POINTS, Series
from clew.web.views.timeline import choose_bands
from clew.web.views.viewer import Viewer

UNKNOWN_FIELD = b'{"error":"the address is wrong: Object contains unknown field `conf`"}'


def asker(path):
    viewer = Viewer(path)

    def ask(view, **parameters):
        status, body = viewer.answer(view, {name: str(value) for name, value in parameters.items()})
        assert status == 200, body
        return json.loads(body)

    return ask


@pytest.fixture(scope="module")
def ask(small_store):
    return asker(small_store)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    store = clew.open(tmp_path_factory.mktemp("views") / "restart.db")
    store.import_logs(RECORDINGS / "incidents" / "rm-restart.log.gz")
    return store


def test_a_worker_finds_what_the_server_itself_would(imported, monkeypatch):
    own = asker(imported.path)("findings")
    monkeypatch.setattr(findings, "WORTH_A_WORKER_STEPS", 1)
    monkeypatch.setattr(findings, "report", None)
    assert own["findings"]
    assert asker(imported.path)("findings") == own


def test_a_moment_is_the_same_whichever_came_before(imported):
    ask, last = asker(imported.path), imported.state().seq
    for seq in random.Random(1).sample(range(1, last), 25):
        shown, state = ask("overview", at=f"@{seq}"), imported.state(f"@{seq}")
        queues = [row | {"used_resources": json.loads(row["used_resources"] or "null")} for row in shown["queues"]]
        assert sorted(queues, key=lambda row: row["id"]) == state.queues()
        assert sum(shown["apps"].values()) == len(state.apps())


def test_everything_in_a_log_has_a_page_with_its_states_and_lines(imported):
    ask, state = asker(imported.path), imported.state().as_dict()
    for table in ("apps", "attempts", "containers", "nodes"):
        for row in state[table]:
            assert ask("details", id=row["id"], at="start")["row"] is None
            assert ask("details", id=row["id"])["row"]["state"] == row["state"]
            assert ask("state_spans", id=row["id"])["own"][0]["states"][-1]["state"] == row["state"]
            assert any(" INFO " in entry["text"] for entry in ask("history", id=row["id"])["rows"])


def test_nothing_kept_outlives_an_import_into_the_past(tmp_path):
    facts, path = busy_cluster(3), tmp_path / "s.db"
    record(path, facts[4:])
    ask = asker(path)
    assert ask("overview", at="09:00:05")["queues"][0]["used_mb"] is None
    assert set(ask("timeline")["used_mb"]) == {None}
    assert [mb for mb, _ in groupby(ask("timeline")["stacked_mb"])] == [0, 1024, 2048, 3072, 2048, 1024, 0]
    record(path, facts[:4], after=0)
    assert ask("overview", at="09:00:05")["queues"][0]["used_mb"] == 3072
    assert 3072 in ask("timeline")["used_mb"]
    assert sum(ask("timeline")["activity"]) == len(facts)
    assert ask("step", at="start", by=5) == {"at": "@1"}


def test_the_bands_add_up_to_the_usage(ask):
    usage = ask("timeline", start=START_MS + 20_000, end=START_MS + 50_000)
    assert [band["queue"] for band in usage["bands"]] == ["root.etl"]
    assert usage["bands"][0]["used_mb"] == usage["used_mb"]
    assert (usage["used_mb"][0], usage["used_mb"][-1]) == (1024, 5120)
    assert usage["capacity"]["values"] == [16384]


def test_thinning_keeps_a_spike_and_what_follows_it():
    values = [1] * 50_000
    values[12_345], values[-1] = 99, 0
    shown = Series(range(50_000), values).points(0, 1_000_000)["values"]
    assert (len(shown) <= 2 * POINTS + 1, max(shown), shown[-1]) == (True, 99, 0)


def test_bands_are_the_deepest_queues_that_fit():
    peaks = {"root": 9, "root.a": 5, "root.a.x": 3, "root.a.y": 2, "root.b": 4}
    assert choose_bands(peaks, "root") == ["root.a.x", "root.a.y", "root.b"]
    peaks |= {f"root.b.q{number}": number for number in range(1, 20)}
    assert choose_bands(peaks, "root") == ["root.a.x", "root.a.y", "root.b"]
    assert choose_bands(peaks, "root.b") == [f"root.b.q{number}" for number in range(12, 20)]
    assert choose_bands(peaks, "root.a.x") == ["root.a.x"]


def test_search_keeps_later_applications_apart(ask):
    found = ask("search", q="ETL", at="09:00:20")
    assert [[row["id"] for row in found[part]["rows"]] for part in ("apps", "later")] == [[FIRST], [SECOND]]
    assert found["others"]["queues"]["rows"] == [{"id": "root.etl"}]
    totals = {"%": 0, "an": 1, "user:an": 0, "user:ana queue:root": 1, "queue:etl": 2, "queue:et": 0, "bo second": 1}
    assert {words: ask("search", q=words)["apps"]["total"] for words in totals} == totals
    assert [row["user"] for row in ask("search", sort="user")["apps"]["rows"]] == ["ana", "bo"]


def test_a_name_that_is_logged_only_at_the_end_is_found_before_it(tmp_path):
    facts = busy_cluster(3)
    facts[4] = (1, "app.submitted", APP, {"user": "ana"})
    record(tmp_path / "s.db", [*facts, (20, "app.submitted", APP, {"name": "nightly"})])
    assert asker(tmp_path / "s.db")("search", q="night", at="09:00:05")["apps"]["rows"][0]["name"] == "nightly"


def test_steps_stop_at_the_ends_and_can_keep_to_one_thing(ask):
    own = [f"@{row['seq']}" for row in ask("history", id=SECOND, page=0)["rows"]]
    assert ask("step", at="@1", by=-5) == {"at": "@0"}
    assert ask("step", by=5) == {"at": f"@{ask('store')['events']}"}
    assert ask("step", at="start", by=2, id=SECOND) == {"at": own[1]}
    assert ask("step", at=own[1], by=-1, id=SECOND) == {"at": own[0]}
    assert ask("step", at="@1", by=-1, id=SECOND) == {"at": "@1"}


def test_bars_open_at_the_page_of_the_moment(tmp_path):
    record(tmp_path / "s.db", busy_cluster(60))
    ask = asker(tmp_path / "s.db")
    members = ask("state_spans", id="h1", at="09:00:31")["members"]
    assert (members["total"], members["page"], members["rows"][0]["id"]) == (60, 1, container(26))
    assert ask("state_spans", id="h1", page=99)["members"]["page"] == 2
    assert ask("state_spans", id="h1", start=START_MS, end=START_MS + 4000)["members"]["total"] == 3


def test_failed_means_the_same_in_the_filter_the_totals_and_the_report(cut_store):
    ask = asker(cut_store.path)
    listed = ask("search", state="FAILED")["apps"]["rows"]
    assert sorted(row["state"] for row in listed) == ["FAILED", "FINISHED", "FINISHED"]
    assert ask("overview")["apps"]["FAILED"] == cut_store.report()["totals"]["apps_failed"] == 3
    assert not {row["id"] for row in listed} & {row["id"] for row in ask("search", state="FINISHED")["apps"]["rows"]}


def test_containers_that_a_poll_only_counts_are_in_the_total(tmp_path):
    store, replies = clew.open(tmp_path / "s.db"), rounds("3.3.6-fair")[20]
    store.import_logs(write_rounds(tmp_path / "poll.jsonl", "3.3.6-fair", [20]))
    counted = json.loads(replies[API + "metrics"]["body"])["clusterMetrics"]["containersAllocated"]
    assert asker(store.path)("overview")["containers"] == {"holding": counted, "reserved": 0}
    assert len(store.containers()) < counted


def test_search_takes_what_people_paste(mishaps):
    ask = asker(mishaps)
    expected = {
        FIRST.replace("application", "job"): [FIRST],
        FIRST.replace("application", "attempt") + "_m_000003_0": [FIRST],
        f"{SECOND},": [SECOND],
        f"({SECOND}).": [SECOND],
        "user: bo": [SECOND],
        "User:ana,": [FIRST],
        "user:Ana": [THIRD],
        "queue:ETL": [],
    }
    assert {text: [row["id"] for row in ask("search", q=text)["apps"]["rows"]] for text in expected} == expected
    respelt = ask("search", q="container_e07_1772442000000_1_1_2")["others"]["containers"]["rows"]
    assert respelt == [{"id": container(2)}]


def test_a_queue_that_never_existed_is_no_link(mishaps):
    ask = asker(mishaps)
    linked = {row["id"]: row["has_queue"] for row in ask("search")["apps"]["rows"]}
    assert linked == {FIRST: True, SECOND: True, THIRD: False}
    assert ask("details", id=THIRD)["row"]["has_queue"] is False


def test_a_finding_gives_each_node_its_time_its_count_and_its_command(mishaps):
    (finding,) = [one for one in clew.open(mishaps).report()["findings"] if one["kind"] == "node-unhealthy"]
    assert finding["details"][1:3] == [
        "h2:8041 at 09:01:20, ending 2 containers.",
        "h1:8041 at 09:01:25, ending 1 container.",
    ]
    assert finding["details"][3].startswith("Together they ended 3 containers")
    assert finding["next"] == [["why", "h2:8041", "--at", "09:01:20.000"], ["why", "h1:8041", "--at", "09:01:25.000"]]


def test_what_a_cut_log_has_not_shown_yet_is_not_called_absent(tmp_path):
    other = APP[:-1] + "2"
    late = [(8, "app.state", other, {"old": "RUNNING", "new": "FINAL_SAVING"})]
    record(tmp_path / "s.db", [*busy_cluster(2)[4:], *late])
    ask = asker(tmp_path / "s.db")
    found = ask("search", q="application", at="start")
    assert (found["all_apps"], [row["id"] for row in found["later"]["rows"]]) == (False, [APP])
    assert [row["id"] for row in found["unseen"]["rows"]] == [other]
    assert [ask("details", id=key, at="start")["comes_later"] for key in (APP, other)] == [True, False]
    assert ask("state_spans", id="h1:8041")["usage"]["values"][0] is None
    assert {row["subject"] for row in ask("history", id="h1:8041")["rows"]} == {container(1), container(2)}


def test_the_timeline_of_a_growing_store_reads_only_what_is_new(tmp_path, monkeypatch):
    facts, path, starts = busy_cluster(30), tmp_path / "s.db", []
    get = GrowingCache.get

    def noting(cache, reader, table, key, empty, extended):
        return get(cache, reader, table, key, empty, lambda *given: starts.append(given[1]) or extended(*given))

    monkeypatch.setattr(GrowingCache, "get", noting)
    record(path, facts[:40])
    ask = asker(path)
    ask("timeline")
    record(path, facts[40:])
    starts.clear()
    grown = ask("timeline")
    assert min(starts) > 10
    assert grown == asker(path)("timeline")


def test_the_csv_files_are_those_of_the_terminal(cut_store):
    viewer = Viewer(cut_store.path)
    bill = cli("usage", cut_store.path, "--by", "queue", "--by", "user", "--csv").stdout
    assert viewer.answer("bill.csv", {"per": "queue,user"}) == (200, bill.encode())
    assert viewer.answer("capacity.csv", {}) == (200, cli("capacity", cut_store.path, "--csv").stdout.encode())


def test_a_remedy_that_cannot_be_tried_says_why(cut_store):
    viewer, asked = Viewer(cut_store.path), {"id": "root.reports"}
    assert viewer.answer("trial", {"id": "nm2"})[0] == 400
    assert json.loads(viewer.answer("trial", asked)[1])["share"] == 0
    wait_until(lambda: viewer.answer("trial", asked)[0] == 400)
    assert "clew serve DB --conf capacity-scheduler.xml" in json.loads(viewer.answer("trial", asked)[1])["error"]
    assert viewer.answer("trial", asked | {"conf": "mine.xml"}) == (400, UNKNOWN_FIELD)


def test_a_reservation_that_outlived_its_ask_is_no_wait(tmp_path):
    store = clew.demo(tmp_path)
    assert [row["app"][-4:] for row in store.containers(at="03:13", state="RESERVED")] == ["0002"]
    waits = asker(store.path)("overview", at="03:13")["waiting"]
    assert (waits["total"], {row["cause"] for row in waits["rows"]}) == (3, {"am-limit"})
