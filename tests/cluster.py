"""A real Temporal server, a real S3 server and `inspan host` processes, all on loopback."""

import json
import os
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest
from support import TOOLS, wait_until

LOOPBACK = "127.0.0.1"
PROGRAM = Path(sys.executable).with_name("inspan")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [it.getsockname()[1] for it in sockets]


class Service:
    """A process that can be killed and started again. Its folder is its HOME and holds its log."""

    def __init__(self, folder, argv, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.argv = folder, [str(word) for word in argv]
        self.env = {"PATH": f"{PROGRAM.parent}:/usr/bin:/bin", "HOME": str(folder), "LANG": "C.UTF-8", **(env or {})}
        self.start()

    def start(self):
        with (self.folder / "log").open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(self.argv, env=self.env, cwd=self.folder, start_new_session=True, **streams)

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def wait_until(self, condition):
        def holds():
            assert self.process.poll() is None, f"{self.argv[0]} exited:\n{self.log[-3000:]}"
            return condition()

        wait_until(holds, f"{self.argv[0]} to be ready")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True) if self.is_running else ():
                with suppress(psutil.Error):
                    child.kill()
        self.kill()

    @property
    def is_running(self):
        return self.process.poll() is None


class Temporal(Service):
    def __init__(self, folder, *, keeps_state=True):
        port, http, metrics = free_ports(3)
        self.address = f"{LOOPBACK}:{port}"
        argv = [TOOLS / "temporal", "server", "start-dev", "--headless", "--ip", LOOPBACK, "--port", port]
        argv += ["--http-port", http, "--metrics-port", metrics, "--log-level", "error"]
        state = ["--db-filename", "state.db", "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=1"]
        super().__init__(folder, argv + state * keeps_state, {"TEMPORAL_VERSION_CHECK_DISABLED": "1"})

    def ready(self):
        return self.wait_until(lambda: "Server:" in self.log)


class S3(Service):
    def __init__(self, folder):
        port, *others = free_ports(8)
        self.endpoint = f"http://{LOOPBACK}:{port}"
        self.url = "s3://blobs/inspan"
        self.client_env = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        folder.mkdir(parents=True, exist_ok=True)
        user = {"name": "test", "credentials": [{"accessKey": "dummy", "secretKey": "dummy"}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user, {"name": "anonymous", "actions": ["Admin"]}]}))
        names = [
            "s3.port.grpc",
            *(f"{it}.port{kind}" for it in ("master", "volume", "filer") for kind in ("", ".grpc")),
        ]
        flags = dict(zip(names, others, strict=True)) | {
            "dir": folder,
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 64,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port": port,
            "s3.port.iceberg": 0,
        }
        argv = [TOOLS / "weed", "server", *(f"-{name}={value}" for name, value in flags.items())]
        # By default it makes seven volumes, and holds up writes for 15 seconds after the first.
        super().__init__(folder, argv, {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"})

    def ready(self):
        def put(path, data):
            with suppress(OSError):
                request = Request(f"{self.endpoint}/{path}", data, {"Content-Type": "text/plain"}, method="PUT")
                return build_opener(ProxyHandler({})).open(request, timeout=30).close() is None

        self.wait_until(lambda: put("blobs", b""))
        return self.wait_until(lambda: put("blobs/ready", b"."))


class Host(Service):
    def __init__(self, folder, address, *flags, env=None, hidden=()):
        """It finds the folders in `hidden` empty, as on another machine."""
        self.name = folder.name
        inherited = {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
        argv = [PROGRAM, "host", "--temporal", address, "--name", self.name, *flags]
        if hidden:
            mounts = "".join(f"mount -t tmpfs none {shlex.quote(str(it))} && " for it in hidden)
            argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{mounts}exec "$@"', "sh", *argv]
        super().__init__(folder, argv, {"INSPAN_HOME": str(folder / "state"), **inherited, **(env or {})})

    def ready(self):
        return self.wait_until(lambda: "takes launches" in self.log)


class Cluster:
    """`flags` are the words to add to `inspan run`, and `env` the variables that its controller needs."""

    def __init__(self, folder):
        with ExitStack() as stack:
            self.server = stack.enter_context(closing(Temporal(folder / "temporal")))
            self.s3 = stack.enter_context(closing(S3(folder / "s3")))
            self.address, self.env = self.server.ready().address, self.s3.client_env
            hosts = (Host(folder / name, self.address, "--slots", 16, env=self.env) for name in ("host-a", "host-b"))
            self.hosts = [stack.enter_context(closing(host)) for host in hosts]
            for service in (self.s3, *self.hosts):
                service.ready()
            self.flags = ["--temporal", self.address, "--blobs", self.s3.url]
            self.close = stack.pop_all().close


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as started:
        yield started
