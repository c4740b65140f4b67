"""A real cluster on loopback: PostgreSQL, SeaweedFS, Dask with two workers, two API processes."""

import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
from sqlalchemy import make_url

from service.harness import Server, plain_environment, spawned_by, until

HOST = "127.0.0.1"
DASK = str(Path(sys.executable).with_name("dask"))
# Below the ports that the system hands out, so that no connection takes one during a restart.
_PORTS = iter(random.SystemRandom().sample(range(15_000, 32_000), 1000))


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise AssertionError("No port is free.")


def program(name):
    """A server's program, on the PATH or where Debian keeps it."""
    folders = [
        os.environ["PATH"],
        "/usr/sbin",
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    found = shutil.which(name, path=os.pathsep.join(folders))
    assert found, f"{name} is not installed; docs/operations.md says how to get it."
    return found


class Part:
    """One server process, which can be stopped and started again."""

    def __init__(self, log, command, is_ready, **options):
        self.log, self._command, self._is_ready = log, list(map(str, command)), is_ready
        self._options = {"env": plain_environment(), "cwd": log.parent} | options

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)
        return self

    def wait(self):
        until(lambda: self.process.poll() is not None or self._is_ready(self), seconds=180)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self, how=signal.SIGKILL):
        if self.process.poll() is None:
            descendants = psutil.Process(self.process.pid).children(recursive=True)
            self.process.send_signal(how)
            self.process.wait(60)
            for process in descendants:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def says(words):
    return lambda part: words in part.log.read_text()


class Cluster:
    def __init__(self, folder, **settings):
        self._folder = folder
        self._secret = secrets.token_hex(16)
        # A short lease, so that a test does not wait long for a dead process's jobs.
        self.settings = {"lease_seconds": 10} | settings

    def __enter__(self):
        with ExitStack() as self._stack:
            self.database, storage = self._postgresql(), self._seaweedfs()
            self.scheduler = self._scheduler()
            self.workers = [self._worker(number) for number in range(2)]
            for part in (self.database, storage, self.scheduler, *self.workers):
                part.wait()
            self.servers = [
                self._stack.enter_context(Server(self._folder / name, **self.settings))
                for name in ("first", "second")
            ]
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def dask_processes(self):
        """The worker that each of Dask's nannies keeps alive."""
        return [worker for part in self.workers for worker in spawned_by(part.process)]

    def task_processes(self):
        return [process for worker in self.dask_processes() for process in spawned_by(worker)]

    def create_database(self, name):
        url = self.settings["database_url"]
        command = [program("createdb"), f"--maintenance-db={url}", name]
        subprocess.run(command, check=True, env=plain_environment())
        return url.removesuffix("postgres") + name

    def pooled(self, url):
        """The same database through a PgBouncer that lends a connection for one transaction."""
        direct, port = make_url(url), free_port()
        (self._home / "users").write_text(f'"voisin" "{self._secret}"\n')
        (self._home / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={direct.port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        command = [program("pgbouncer"), "pgbouncer.ini"]
        self._run(f"pgbouncer{port}", command, says("process up"), **self._as_postgres).wait()
        return direct.set(port=port).render_as_string(hide_password=False)

    def _run(self, name, command, is_ready, stop_with=signal.SIGKILL, **options):
        part = Part(self._folder / f"{name}.log", command, is_ready, **options).start()
        self._stack.callback(part.stop, stop_with)
        return part

    def _postgresql(self):
        # PostgreSQL will not run as root, and its own user cannot enter pytest's folders.
        self._home = home = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self._as_postgres = options = {"cwd": home, "env": plain_environment() | {"LC_ALL": "C"}}
        if os.geteuid() == 0:
            shutil.chown(home, "postgres")
            options["user"] = "postgres"
        (home / "password").write_text(self._secret)
        (home / "password").chmod(0o644)
        setup = ["-D", "data", "-U", "voisin", "--pwfile=password", "-A", "scram-sha-256"]
        command = [program("initdb"), *setup, "-E", "UTF8", "--no-sync"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
        port = free_port()
        url = f"postgresql://voisin:{self._secret}@{HOST}:{port}/postgres"
        self.settings["database_url"] = url
        # A zone far from UTC shows any time that the server would convert.
        listen = ["-h", HOST, "-p", port, "-k", "", "-c", "timezone=Pacific/Auckland"]
        command = [program("postgres"), "-D", "data", *listen]
        return self._run("postgresql", command, says("ready to accept"), signal.SIGQUIT, **options)

    def _seaweedfs(self):
        ports = {
            f"{server}.port{kind}": free_port()
            for server in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        endpoint = f"http://{HOST}:{ports['s3.port']}"
        self.settings |= {
            "storage_url": "s3://voisin/tests",
            "storage_endpoint": endpoint,
            "storage_access_key": "voisin",
            "storage_secret_key": self._secret,
        }
        (data := self._folder / "seaweedfs").mkdir()
        command = [program("weed"), "server", "-s3", f"-dir={data}", f"-ip={HOST}"]
        command += [f"-ip.bind={HOST}", "-master.telemetry=false", "-s3.port.iceberg=0"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0"]
        command += [f"-{name}={port}" for name, port in ports.items()]
        keys = {"AWS_ACCESS_KEY_ID": "voisin", "AWS_SECRET_ACCESS_KEY": self._secret}

        def is_ready(_):
            with suppress(httpx.TransportError), httpx.Client(trust_env=False) as client:
                volumes = client.get(f"http://{HOST}:{ports['master.port']}/dir/status").text
                return f":{ports['volume.port']}" in volumes and client.get(endpoint)

        return self._run("seaweedfs", command, is_ready, env=plain_environment() | keys)

    def _scheduler(self):
        port = free_port()
        self.settings["dask_address"] = f"tcp://{HOST}:{port}"
        command = [DASK, "scheduler", "--port", port, *self._dask_options()]
        return self._run("scheduler", command, says("Scheduler at"))

    def _worker(self, number):
        command = [DASK, "worker", self.settings["dask_address"], "--nthreads", 1]
        command += ["--local-directory", self._folder, *self._dask_options()]
        return self._run(f"worker{number}", command, says("Registered to"))

    def _dask_options(self):
        return ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
