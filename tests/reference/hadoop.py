"""Runs Hadoop's own ResourceManager on a virtual clock and talks to it in scenario commands."""

import contextlib
import hashlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
LAYOUTS = {
    "stock": "%d{ISO8601} %p %c: %m%n",
    "ambari": "%d{ISO8601} %-5p %c{2} (%F:%M(%L)) - %m%n",
    "emr": "%d{ISO8601} %p %c (%t): %m%n",
    "thread": "%d{ISO8601} %p [%t] %c: %m%n",
    "console": "%d{yy/MM/dd HH:mm:ss} %p %c{2}: %m%n",
}
JVM_OPTIONS = [
    "-XX:+UseSerialGC",
    "-Duser.timezone=UTC",
    "-Dfile.encoding=UTF-8",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
]
QUICK_START = "-XX:TieredStopAtLevel=1"
LOG4J = """log4j.rootLogger=INFO,file
log4j.appender.file=org.apache.log4j.FileAppender
log4j.appender.file.File={folder}/rm.log
log4j.appender.file.ImmediateFlush=false
log4j.appender.file.layout=org.apache.log4j.PatternLayout
log4j.appender.file.layout.ConversionPattern={pattern}
"""


def classpath() -> str:
    """Builds once into the user's cache; needs Java 17 and Maven."""
    sources = sorted(HERE.glob("java/*.java"))
    digest = hashlib.sha256(b"".join(p.read_bytes() for p in [HERE / "pom.xml", *sources]))
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "clew-reference"
    built = cache / digest.hexdigest()[:16]
    if not built.exists():
        cache.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(dir=cache))
        shutil.copy(HERE / "pom.xml", stage)
        maven = ["mvn", "-q", "-B", "dependency:build-classpath", "-Dmdep.outputFile=jars"]
        subprocess.run(maven, cwd=stage, check=True, stdout=2)
        jars = (stage / "jars").read_text()
        subprocess.run(["javac", "-nowarn", "-proc:none", "-cp", jars, "-d", stage, *sources], check=True)
        subprocess.run(["java", "-cp", f"{stage}:{jars}", "reference.Patch", stage / "patched"], check=True)
        with contextlib.suppress(OSError):  # Another process finished the same build first.
            stage.rename(built)
    return f"{built}/patched:{built}:{(built / 'jars').read_text()}"


class ResourceManager:
    """One process. `send` takes a command and returns its reply; leaving the block writes the log to `log`."""

    def __init__(self, log: Path | None = None, layout: str = "stock", *, long_run: bool = False) -> None:
        self.log = log
        self.folder = Path(tempfile.mkdtemp(prefix="reference-"))
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        (self.folder / "log4j.properties").write_text(LOG4J.format(folder=self.folder, pattern=LAYOUTS[layout]))
        options = [
            *JVM_OPTIONS,
            *([] if long_run else [QUICK_START]),
            f"-Djdk.net.hosts.file={self.folder}/hosts",
            f"-Djava.io.tmpdir={self.folder}",
        ]
        self.process = subprocess.Popen(
            ["java", *options, "-cp", f"{self.folder}:{classpath()}", "reference.Main", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env={**os.environ, "HADOOP_USER_NAME": "yarn"},
        )

    def send(self, command: dict) -> dict:
        print(json.dumps(command), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"the ResourceManager exited at {command}")
        return json.loads(line)

    def __enter__(self) -> "ResourceManager":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
        if self.log:
            with (self.folder / "rm.log").open() as written, self.log.open("w") as kept:
                for line in written:
                    kept.write(line.replace(str(self.folder), "/etc/hadoop").replace(str(Path.home()), "/home/yarn"))
        shutil.rmtree(self.folder)
