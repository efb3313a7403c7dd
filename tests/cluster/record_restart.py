"""Records a real RM through a kill -9 and a restart, from its URL alone. CI runs this from the built wheel."""

import jobs
from cluster import Cluster, exit_on_signals, wait_for
from recorder import clew, count, expect, recording


def main() -> None:
    exit_on_signals()
    with Cluster("3.5.0") as cluster:  # It runs on Debian's own Java.
        store = cluster.folder / "cluster.db"
        holder = jobs.shell(cluster, "backfill", "ana", "reports", "sleep 3600", count=8, mb=1024, am_mb=1024)
        holder.hold(5)
        waiter = jobs.shell(cluster, "daily-revenue", "bo", "reports", "true", am_mb=1024)
        wait_for("its verdict", lambda: "limit exceeded" in waiter.info()["diagnostics"])
        # As after a rotation, the log has nothing of how the wait began.
        (cluster.folder / "logs/rm.log").write_text("")

        with recording(store, cluster.url):
            wait_for("a first poll", lambda: count(store, "type = 'poll.ended'"))
            answer = clew("why", store, waiter.id)
            expect("the cause of the wait", answer["cause"], "am-limit")
            expect("that the RM is quoted", "AM resource limit exceeded" in answer["reasons"][0]["text"], True)
            expect("what starves the running job", clew("why", store, holder.id)["cause"], "user-limit")
            before = answer["time"].replace(" ", "T") + "Z"

            cluster.kill("rm")
            wait_for("a failed poll", lambda: count(store, "type = 'poll.failed'"))
            cluster.start("rm")
            holder.reach("RUNNING")
            holder.hold(5)
            polls = count(store, "type = 'poll.ended'")
            wait_for("polls of the new RM", lambda: count(store, "type = 'poll.ended'") > polls + 2)

        expect("the cause before the restart", clew("why", store, waiter.id, "--at", before)["cause"], "am-limit")
        expect("the cause after it", clew("why", store, waiter.id)["cause"], "am-limit")
        expect("the starts that the fetched log shows", count(store, "type = 'rm.started'"), 1)
        used = {row["id"]: row["used_mb"] for row in clew("queues", store)}
        expect("what reports holds", used["root.reports"], holder.info()["allocatedMB"])
        kinds = {finding["kind"] for finding in clew("report", store)["findings"]}
        expect("that the restart is a finding", bool(kinds & {"rm-restart", "rm-crash"}), True)
        expect("the false alarms", kinds & {"accounting-mismatch", "illegal-transition", "error"}, set())
        expect("that the store verifies", clew("verify", store)["ok"], True)


if __name__ == "__main__":
    main()
