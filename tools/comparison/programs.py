"""The programs that are compared: where each one lies, and how it gets there."""

import os
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

ROOT = Path(__file__).resolve().parents[2]
HOME = ROOT / "target" / "compare"
JAVA = Path(__file__).parent / "java"
PROVIDER = ROOT / "clients" / "java" / "jakarta"
# The variable that names a folder of Rust programs that are built already.
PREBUILT = "RINGCAST_COMPARE_PROGRAMS"

NATS_VERSION = "v2.15.3"
AERON_VERSION = "1.47.4"
ARTEMIS_VERSION = "2.57.0"
JMS_VERSION = "3.1.0"


class CompareError(Exception):
    """A failure that needs its message shown, and no traceback."""


class Program(Protocol):
    """As a string, it is the program's path."""

    @property
    def install(self) -> Callable[[], None]: ...


@dataclass(frozen=True)
class RustProgram:
    """One of the workspace's programs."""

    name: str

    def install(self) -> None:
        if PREBUILT not in os.environ:
            _build_rust()
        elif not os.access(str(self), os.X_OK):
            raise CompareError(f"--programs has no {self}; `cargo build --workspace` makes it")

    def __str__(self) -> str:
        return str(Path(os.environ.get(PREBUILT, HOME / "release"), self.name))


@dataclass(frozen=True)
class Installed:
    """A file that `install` brings up to date."""

    path: Path
    install: Callable[[], None]

    def __str__(self) -> str:
        return str(self.path)


def _run(*command: str, **environment: str) -> None:
    if shutil.which(command[0]) is None:
        raise CompareError(f"{command[0]} is needed for these rows, and is not installed")
    print(*command, file=sys.stderr)
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, stdout=sys.stderr)
    if done.returncode != 0:
        raise CompareError(f"{command[0]} failed with status {done.returncode}")


@cache
def _build_rust() -> None:
    _run("cargo", "build", "--release", "--workspace", "--bins", "--target-dir", str(HOME))


def _install_nats() -> None:
    if not NATS.path.exists():
        module = f"github.com/nats-io/nats-server/v2@{NATS_VERSION}"
        _run("go", "install", module, GOBIN=str(NATS.path.parent))


def _install_aeron() -> None:
    if not AERON_JAR.exists():
        _fetch_jars("copy", HOME, f"-Dartifact=io.aeron:aeron-all:{AERON_VERSION}")
    _compile_java(AERON_JAR, AERON_LOAD, "AeronLoad")


def _install_artemis() -> None:
    if not any(ARTEMIS_JARS.parent.glob("artemis-stomp-protocol-*.jar")):
        shutil.rmtree(ARTEMIS_JARS.parent, ignore_errors=True)
        # Renamed once whole, so that an interrupted download is taken up again.
        partial, pom = HOME / "artemis-partial", f"--file={JAVA / 'pom.xml'}"
        _fetch_jars("copy-dependencies", partial, pom, f"-Dartemis.version={ARTEMIS_VERSION}")
        # Artemis does not load its binding to libaio from the jar that holds it.
        with zipfile.ZipFile(next(partial.glob("activemq-artemis-native-*.jar"))) as jar:
            jar.extractall(partial, [name for name in jar.namelist() if name.endswith(".so")])
        partial.rename(ARTEMIS_JARS.parent)
    _compile_java(ARTEMIS_JARS, ARTEMIS, "ArtemisBroker", "JmsLoad")


def _build_ringcast_jms() -> None:
    if not JMS_API_JAR.exists():
        _fetch_jars("copy", HOME, f"-Dartifact=jakarta.jms:jakarta.jms-api:{JMS_VERSION}")
    _run("mvn", "--batch-mode", "--quiet", f"--file={PROVIDER / 'pom.xml'}", "compile")
    _compile_java(RINGCAST_JMS_PATH, RINGCAST_JMS, "JmsLoad", "QuoteReader")


def _fetch_jars(goal: str, directory: Path, *flags: str) -> None:
    goal = f"org.apache.maven.plugins:maven-dependency-plugin:3.6.1:{goal}"
    _run("mvn", "--batch-mode", "--quiet", goal, *flags, f"-DoutputDirectory={directory}")


def _compile_java(jars: Path | str, classes: Installed, *names: str) -> None:
    sources = (str(JAVA / f"{name}.java") for name in names)
    _run("javac", "-Xlint:all", "-Werror", "-cp", str(jars), "-d", str(classes), *sources)


RINGCAST = RustProgram("ringcast")
RELAY = RustProgram("relay")
BARE_MULTICAST = RustProgram("bare-multicast")
PEER_LOAD = RustProgram("peer-load")
NATS = Installed(HOME / f"nats-{NATS_VERSION}" / "nats-server", _install_nats)
AERON_JAR = HOME / f"aeron-all-{AERON_VERSION}.jar"
AERON_LOAD = Installed(HOME / "classes", _install_aeron)
ARTEMIS_JARS = HOME / f"artemis-{ARTEMIS_VERSION}" / "*"
ARTEMIS = Installed(HOME / "classes", _install_artemis)
ARTEMIS_PATH = f"{ARTEMIS_JARS}:{ARTEMIS}"
JMS_API_JAR = HOME / f"jakarta.jms-api-{JMS_VERSION}.jar"
RINGCAST_JMS = Installed(HOME / "classes", _build_ringcast_jms)
RINGCAST_JMS_PATH = f"{JMS_API_JAR}:{PROVIDER / 'target' / 'classes'}:{RINGCAST_JMS}"
