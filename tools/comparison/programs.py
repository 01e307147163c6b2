"""The programs that are compared: where each one lies, and how it gets there."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from .commands import ROOT, CompareError, output

HOME = ROOT / "target" / "compare"
JAVA = Path(__file__).parent / "java"
PROVIDER = ROOT / "clients" / "java" / "jakarta"
# The variable that names a folder of Rust programs that are built already.
PREBUILT = "RINGCAST_COMPARE_PROGRAMS"

NATS_VERSION = "2.15.3"
AERON_VERSION = "1.47.4"
ARTEMIS_VERSION = "2.57.0"
JMS_VERSION = "3.1.0"


class Program(Protocol):
    """As a string, it is the program's path."""

    @property
    def install(self) -> Callable[[], None]: ...

    @property
    def versions(self) -> Callable[[], dict[str, str]]:
        """Those worth recording with a result, by name."""


@dataclass(frozen=True)
class RustProgram:
    """One of the workspace's programs."""

    name: str

    def install(self) -> None:
        if PREBUILT not in os.environ:
            _build_rust()
        elif not os.access(str(self), os.X_OK):
            raise CompareError(f"--programs has no {self}; `cargo build --workspace` makes it")

    def versions(self) -> dict[str, str]:
        return {"Ringcast": _version(str(RINGCAST), "--version")} if self == RINGCAST else {}

    def __str__(self) -> str:
        return str(Path(os.environ.get(PREBUILT, HOME / "release"), self.name))


@dataclass(frozen=True)
class Installed:
    """A file that `install` brings up to date."""

    path: Path
    install: Callable[[], None]
    versions: Callable[[], dict[str, str]] = dict

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class HostProgram:
    """One that the host must have already."""

    name: str
    package: str

    def install(self) -> None:
        output(str(self), "--version")

    def versions(self) -> dict[str, str]:
        return {self.package: _version(str(self), "--version")}

    def __str__(self) -> str:
        # Debian keeps PostgreSQL's programs off the path.
        postgres = Path("/usr/lib/postgresql").glob(f"*/bin/{self.name}")
        if found := max(postgres, default=shutil.which(self.name)):
            return str(found)
        raise CompareError(f"these rows need {self.name}, from the package {self.package}")


def _version(*command: str) -> str:
    found = re.search(r"\d+(\.\d+)+", output(*command))
    return found[0] if found else "unknown"


def _with_java(versions: dict[str, str]) -> Callable[[], dict[str, str]]:
    return lambda: {**versions, "Java": _version("java", "--version")}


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
        module = f"github.com/nats-io/nats-server/v2@v{NATS_VERSION}"
        _run("go", "install", module, GOBIN=str(NATS.path.parent))


def _install_redis() -> None:
    """Unpacks Debian's build, since installing it would start a service."""
    if REDIS.path.exists():
        return
    with tempfile.TemporaryDirectory() as downloads:
        packages = ("redis-tools", "libjemalloc2", "liblzf1", "libatomic1")
        output("apt-get", "download", *packages, directory=downloads)
        for package in Path(downloads).glob("*.deb"):
            _run("dpkg-deb", "--extract", str(package), str(REDIS_HOME))
    # One program has both jobs, and goes by the name that it is called by.
    REDIS.path.symlink_to("redis-check-rdb")


def _install_matplotlib() -> None:
    if not CHARTS_PYTHON.path.exists():
        _run(sys.executable, "-m", "venv", str(CHARTS_PYTHON.path.parents[1]))
    requirements = Path(__file__).parent / "report" / "requirements.txt"
    pip = (str(CHARTS_PYTHON), "-m", "pip", "--disable-pip-version-check")
    _run(*pip, "install", "--quiet", "-r", str(requirements))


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
COST = RustProgram("cost")
PERF = HostProgram("perf", "linux-perf")
VALGRIND = HostProgram("valgrind", "valgrind")
CHARTS_PYTHON = Installed(HOME / "charts" / "bin" / "python", _install_matplotlib)
NATS = Installed(
    HOME / f"nats-v{NATS_VERSION}" / "nats-server",
    _install_nats,
    lambda: {"nats-server": NATS_VERSION},
)
REDIS_HOME = HOME / "redis"
REDIS = Installed(
    REDIS_HOME / "usr" / "bin" / "redis-server",
    _install_redis,
    lambda: {"Redis": _version(*REDIS_COMMAND, "--version")},
)
REDIS_LIBRARIES = REDIS_HOME / "usr" / "lib" / str(sysconfig.get_config_var("MULTIARCH"))
REDIS_COMMAND: tuple[str, ...] = ("env", f"LD_LIBRARY_PATH={REDIS_LIBRARIES}", str(REDIS))
AERON_JAR = HOME / f"aeron-all-{AERON_VERSION}.jar"
AERON_LOAD = Installed(HOME / "classes", _install_aeron, _with_java({"Aeron": AERON_VERSION}))
ARTEMIS_JARS = HOME / f"artemis-{ARTEMIS_VERSION}" / "*"
ARTEMIS = Installed(HOME / "classes", _install_artemis, _with_java({"Artemis": ARTEMIS_VERSION}))
ARTEMIS_PATH = f"{ARTEMIS_JARS}:{ARTEMIS}"
JMS_API_JAR = HOME / f"jakarta.jms-api-{JMS_VERSION}.jar"
RINGCAST_JMS = Installed(HOME / "classes", _build_ringcast_jms, _with_java({}))
RINGCAST_JMS_PATH = f"{JMS_API_JAR}:{PROVIDER / 'target' / 'classes'}:{RINGCAST_JMS}"
