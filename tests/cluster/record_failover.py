"""Records a real HA pair through a failover, with the addresses from HADOOP_CONF_DIR. There is no ZooKeeper."""

import os

import jobs
import settings
from cluster import RM_MAIN, Cluster, exit_on_signals, free_ports, wait_for
from recorder import clew, count, expect, recording

RM = "yarn.resourcemanager."


class Pair(Cluster):
    """Two RMs on one state store, between which an admin switches by hand."""

    def _configure(self) -> None:
        super()._configure()
        self.rm_ports = {"rm1": {one: self.ports[f"rm.{one}"] for one in settings.RM_SERVICES}}
        self.rm_ports["rm2"] = free_ports(settings.RM_SERVICES)
        site = settings.yarn_site(self.folder, self.jars, self.scheduler, self.node_mb, self.ports)
        site |= {RM + "ha.enabled": "true", RM + "ha.rm-ids": "rm1,rm2", RM + "cluster-id": "pair"}
        site |= {RM + "ha.automatic-failover.enabled": "false", "yarn.client.failover-sleep-base-ms": 300}
        for name, ports in self.rm_ports.items():
            site[f"{RM}hostname.{name}"] = settings.LOOPBACK
            site |= {f"{RM}{one}address.{name}": f"{settings.LOOPBACK}:{port}" for one, port in ports.items()}
        (self.folder / "conf/yarn-site.xml").write_text(settings.as_xml(site))

    def start(self, name: str) -> None:
        if name != "rm":
            super().start(name)
            return
        for one in self.rm_ports:
            logs = self.folder / f"logs/{one}"
            logs.mkdir()
            log4j = self.folder / f"conf/log4j-{one}.properties"
            log4j.write_text(settings.log4j(logs / "hadoop-yarn-resourcemanager.log"))
            options = [f"-Dlog4j.configuration={log4j.as_uri()}", f"-Dhadoop.log.dir={logs}"]
            self.daemons[one] = self.java(one, [*options, RM_MAIN, "-D", f"{RM}ha.id={one}"])
        self.activate("rm1")

    def activate(self, name: str) -> None:
        self.url = f"http://{settings.LOOPBACK}:{self.rm_ports[name]['webapp.']}"
        wait_for(f"{name} to stand by", lambda: self.rest("info")["clusterInfo"]["haState"] == "STANDBY")
        jobs.yarn(self, "RMAdminCLI", "-transitionToActive", name, "--forceactive")


def main() -> None:
    exit_on_signals()
    with Pair() as cluster:
        store = cluster.folder / "pair.db"
        os.environ["HADOOP_CONF_DIR"] = str(cluster.folder / "conf")
        holder = jobs.shell(cluster, "backfill", "ana", "reports", "sleep 3600", count=8, mb=1024, am_mb=1024)
        holder.hold(5)
        with recording(store):
            wait_for("a first poll", lambda: count(store, "type = 'poll.ended'"))
            expect("what starves it", clew("why", store, holder.id)["cause"], "user-limit")
            cluster.kill("rm1")
            cluster.activate("rm2")
            holder.reach("RUNNING")
            wait_for("its asks", lambda: holder.info().get("resourceRequests"))
            holder.hold(5)
            polls = count(store, "type = 'poll.ended'")
            wait_for("polls of the second RM", lambda: count(store, "type = 'poll.ended'") > polls + 2)

        expect("what starves it after the failover", clew("why", store, holder.id)["cause"], "user-limit")
        expect("the starts in the two logs", count(store, "type = 'rm.started'"), 2)
        kinds = {finding["kind"] for finding in clew("report", store)["findings"]}
        expect("that the failover is a finding", bool(kinds & {"rm-restart", "rm-crash"}), True)
        expect("the false alarms", kinds & {"accounting-mismatch", "illegal-transition"}, set())
        expect("that the store verifies", clew("verify", store)["ok"], True)


if __name__ == "__main__":
    main()
