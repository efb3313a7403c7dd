"""Records a real RM whose web port wants Kerberos. It needs Debian's krb5-kdc, krb5-admin-server and krb5-user."""

import os
import subprocess

import jobs
import settings
from cluster import RM_MAIN, Cluster, exit_on_signals, free_ports, wait_for
from recorder import CLEW, clew, expect

REALM = "CLEW.TEST"
HTTP = "hadoop.http.authentication."


class Secured(Cluster):
    """An RM with no nodes, and a KDC of its own on loopback."""

    def _configure(self) -> None:
        super()._configure()
        self._start_kdc()
        core = {
            "fs.defaultFS": "file:///",
            "hadoop.tmp.dir": self.folder / "tmp",
            "hadoop.http.filter.initializers": "org.apache.hadoop.security.AuthenticationFilterInitializer",
            HTTP + "type": "kerberos",
            HTTP + "kerberos.principal": f"HTTP/localhost@{REALM}",
            HTTP + "kerberos.keytab": self.folder / "http.keytab",
            HTTP + "kerberos.name.rules": "DEFAULT",
        }
        (self.folder / "conf/core-site.xml").write_text(settings.as_xml(core))

    def _start_kdc(self) -> None:
        folder, address = self.folder, f"{settings.LOOPBACK}:{free_ports(['kdc'])['kdc']}"
        (folder / "krb5.conf").write_text(
            f"[libdefaults]\ndefault_realm = {REALM}\nrdns = false\ndns_canonicalize_hostname = false\n"
            f'dns_lookup_kdc = false\nqualify_shortname = ""\n[realms]\n{REALM} = {{\nkdc = {address}\n}}\n'
        )
        (folder / "kdc.conf").write_text(
            f"[realms]\n{REALM} = {{\nkdc_listen = {address}\nkdc_tcp_listen = {address}\n"
            f"database_name = {folder}/principals\nkey_stash_file = {folder}/stash\n}}\n"
        )
        os.environ.update(
            KRB5_CONFIG=str(folder / "krb5.conf"),
            KRB5_KDC_PROFILE=str(folder / "kdc.conf"),
            KRB5CCNAME=f"FILE:{folder}/tickets",
        )
        commands = [["kdb5_util", "create", "-s", "-P", "only-for-this-test"]]
        for principal, keytab in (("HTTP/localhost", "http"), ("ana", "ana")):
            commands.append(["kadmin.local", "addprinc", "-randkey", principal])
            commands.append(["kadmin.local", "ktadd", "-k", f"{folder}/{keytab}.keytab", principal])
        for command in commands:
            subprocess.run(command, check=True, capture_output=True)
        self.processes.append(subprocess.Popen(["krb5kdc", "-n"], stderr=subprocess.DEVNULL))

    def start(self, name: str) -> None:
        if name == "rm":
            log4j = self.folder / "conf/log4j-rm.properties"
            log4j.write_text(settings.log4j(self.folder / "logs/rm.log"))
            options = [f"-Dlog4j.configuration={log4j.as_uri()}", f"-Dhadoop.log.dir={self.folder}/logs"]
            self.daemons[name] = self.java(
                name, [*options, f"-Djava.security.krb5.conf={self.folder}/krb5.conf", RM_MAIN]
            )

    def _ready(self) -> bool:
        log = self.folder / "logs/rm.log"
        if self.daemons["rm"].poll() is not None:
            raise RuntimeError(log.read_text()[-3000:])
        return log.exists() and "Transitioned to active state" in log.read_text()


def main() -> None:
    exit_on_signals()
    with Secured() as cluster:
        store, url = cluster.folder / "secure.db", cluster.url.replace(settings.LOOPBACK, "localhost")
        job = jobs.shell(cluster, "nap", "ana", "etl", "true")
        wait_for("its attempt", lambda: "to SCHEDULED" in (cluster.folder / "logs/rm.log").read_text())

        refused = subprocess.run([*CLEW, "record", store, url, "--once"], capture_output=True, text=True, check=False)
        print(refused.stderr, end="")
        expect("the answer without a ticket", (refused.returncode, "kinit" in refused.stderr), (1, True))

        subprocess.run(["kinit", "-kt", cluster.folder / "ana.keytab", "ana"], check=True)
        summary = clew("record", store, url, "--once")
        expect("the number of polls", summary["polls"], 1)
        expect("that the log was fetched", any("/logs/" in file["source"] for file in summary["files"]), True)
        expect("the cause of the wait", clew("why", store, job.id)["cause"], "no-nodes")
        expect("that a cookie was stored", b"hadoop.auth" in store.read_bytes(), False)


if __name__ == "__main__":
    main()
