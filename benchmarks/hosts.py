"""Launches on a cluster: their cost beside a bare Temporal workflow, how they scale, and how many one controller holds.

python benchmarks/hosts.py [launch] [scale] [backlog] [flight] [transfer] [--store folder|s3] [OPTIONS]

It starts its own Temporal and S3 servers from .tools/bin, and all its hosts, on this machine.
"""

import argparse
import asyncio
import fcntl
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path

import psutil
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

from inspan import Command, Job, RunPaused, open_run, runs
from inspan.launch.temporal import TemporalLauncher

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from cluster import PROGRAM, S3, Host, Service, Temporal

ROUNDS = 5
SERIAL = count()


@activity.defn
async def nothing() -> None:
    pass


@workflow.defn(sandboxed=False)
class Bare:
    @workflow.run
    async def run(self) -> None:
        await workflow.execute_activity(nothing, start_to_close_timeout=timedelta(minutes=1))


async def serve_bare(address):
    await Worker(await Client.connect(address), task_queue="bare", workflows=[Bare], activities=[nothing]).run()


class Bench:
    def __init__(self, folder, server, s3, lost_after):
        self.folder, self.server, self.lost_after = folder, server, lost_after
        self.store, self.env = (s3.url, s3.client_env) if s3 else (str(folder / "blobs"), {})
        self.pids = {"server": server.process.pid} | ({"S3": s3.process.pid} if s3 else {})

    @contextmanager
    def hosts(self, number, slots):
        self.queue = f"queue-{next(SERIAL)}"
        flags = ["--queue", self.queue, "--slots", slots]
        with ExitStack() as stack:
            folders = (self.folder / f"host-{next(SERIAL)}" for _ in range(number))
            hosts = [
                stack.enter_context(closing(Host(it, self.server.address, *flags, env=self.env))) for it in folders
            ]
            yield [host.ready() for host in hosts]

    def run(self, concurrency):
        launcher = TemporalLauncher(self.server.address, self.store, queue=self.queue, lost_after=self.lost_after)
        return open_run(self.folder / f"run-{next(SERIAL)}", launcher=launcher, concurrency=concurrency)


def job(*argv):
    return Job(f"job-{next(SERIAL)}", "Go.", worker=Command([str(word) for word in argv]))


async def seconds(work, times=1, at_once=1):
    async def lane():
        for _ in range(times // at_once):
            await work()

    started = time.perf_counter()
    await asyncio.gather(*(lane() for _ in range(at_once)))
    return (time.perf_counter() - started) / (times // at_once * at_once)


def cpu_seconds(pids):
    return {name: sum(psutil.Process(pid).cpu_times()[:2]) for name, pid in pids.items()}


async def launch(bench, options):
    """A whole job that runs `true`, ledger and all, against a workflow whose one activity does nothing."""
    client = await Client.connect(bench.server.address)
    peer = Service(bench.folder / "bare", [sys.executable, Path(__file__).absolute(), "--bare", bench.server.address])
    with closing(peer), bench.hosts(1, slots=10) as [host]:
        async with bench.run(10) as run:
            ways = (
                lambda: run.do(job("true")),
                lambda: client.execute_workflow(Bare.run, id=f"bare-{next(SERIAL)}", task_queue="bare"),
            )
            for at_once in (1, 10):
                each = max(options.launches // ROUNDS, at_once)
                _warm_up, *rounds = [[await seconds(way, each, at_once) for way in ways] for _ in range(ROUNDS + 1)]
                ours, theirs = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
                print(f"launch, {at_once:>2} at once: {ours:.1f} ms   bare {theirs:.1f} ms   ratio {ours / theirs:.2f}")
            pids = {"controller": os.getpid(), "host": host.process.pid, "bare worker": peer.process.pid, **bench.pids}
            per_launch = 1000 / options.launches
            for name, way in zip(("launch", "bare"), ways, strict=True):
                before = cpu_seconds(pids)
                await seconds(way, options.launches, 10)
                spent = [f"{it} {(now - before[it]) * per_launch:.1f}" for it, now in cpu_seconds(pids).items()]
                print(f"  ms of CPU per {name}: {', '.join(spent)}")


async def scale(bench, options):
    """32 jobs that sleep 5 seconds, on hosts with 4 slots each."""
    times = []
    for number in (1, 4):
        with bench.hosts(number, slots=4):
            async with bench.run(32) as run:
                await run.all(job("sleep", 1) for _ in range(4 * number))
                times.append(await seconds(lambda: run.all(job("sleep", 5) for _ in range(32))))
    print(f"scale: 1 host {times[0]:.1f} s   4 hosts {times[1]:.1f} s   ratio {times[0] / times[1]:.2f}")


async def backlog(bench, options):
    """Tasks whose builder and verify sleep, in a repository of 20 MB, on hosts with 2 slots each. None is merged."""
    tasks = bench.folder / "tasks"
    tasks.mkdir()
    for number in range(options.tasks):
        (tasks / f"task-{number}.md").write_text(f"Write file {number}\n")
    build = f"cmd:sh -c 'sleep {options.sleep}; echo made > $INSPAN_LAUNCH.txt'"
    review = """cmd:echo '{"verdict": "pass", "findings": []}'"""
    times = []
    for number in (4, 1):
        repository = _repository(bench.folder / f"project-{number}")
        with bench.hosts(number, slots=2) as hosts:
            flags = ["--temporal", bench.server.address, "--blobs", bench.store, "--queue", bench.queue]
            flags += ["--builder", build, "--worker", review, "--verify", f"sleep {options.sleep / 4}"]
            argv = [PROGRAM, "backlog", tasks, *flags, "-j", str(4 * number)]
            spent, began = cpu_seconds(bench.pids) | {"controller": _children_cpu()}, time.perf_counter()
            subprocess.run(argv, cwd=repository, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            times.append(time.perf_counter() - began)
            now = cpu_seconds(bench.pids) | {"controller": _children_cpu()}
            costs = ", ".join(f"{name} {(now[name] - spent[name]) / options.tasks:.2f}" for name in now)
            sent = sorted(int(it) for it in re.findall(r"with (\d+) bytes of git objects", hosts[0].log))
        print(f"backlog, {number} hosts: {times[-1]:.0f} s   seconds of CPU per task: {costs}")
        print(f"  a host's first launch was sent {sent[-1]} bytes, and all its {len(sent) - 1} others {sum(sent[:-1])}")
    print(f"backlog: ratio {times[1] / times[0]:.2f}")


def _repository(folder):
    folder.mkdir()
    for number in range(500):
        (folder / f"file-{number}.dat").write_bytes(os.urandom(40_000))
    git = "git -c user.name=Bench -c user.email=bench@example.com"
    subprocess.run(
        f"{git} init -q -b main && {git} add . && {git} commit -qm Begin", shell=True, cwd=folder, check=True
    )
    return folder


def _children_cpu():
    """Of those that have ended, with the git commands that they ran."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


async def flight(bench, options):
    """Workers wait for a lock. Once all have started and a stretch has been measured, they are cancelled or let go."""
    started, gate, total = bench.folder / "started", bench.folder / "gate", options.in_flight
    started.touch()
    slots = options.slots or -(-total // 4)
    with bench.hosts(4, slots=slots) as hosts, gate.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pids = {"controller": os.getpid(), "one host": hosts[0].process.pid, **bench.pids}
        with suppress(RunPaused):
            async with bench.run(total) as run:
                await run.do(job("true"))  # A new SeaweedFS refuses writes while it makes its first volumes.
                wait = ("sh", "-c", 'echo $$ >> "$0"; exec flock -s "$1" true', started, gate)
                results, meter = asyncio.create_task(run.all(job(*wait) for _ in range(total))), Meter(pids)
                while len(workers := started.read_text().split()) < min(total, 4 * slots) and not results.done():
                    await asyncio.sleep(0.2)
                print(f"flight: {len(workers)} of {total} workers running after {meter}")
                await asyncio.sleep(15)
                meter = Meter(pids)
                await asyncio.sleep(options.hold)
                print(f"  held for {meter}")
                memory = (f"{name} {psutil.Process(pid).memory_info().rss / 1e6:.0f}" for name, pid in pids.items())
                print(f"  MB of memory: {', '.join(memory)}")
                meter = Meter(pids)
                keepers = Meter({it.pid: it.pid for it in psutil.Process(hosts[0].process.pid).children()})
                if options.then == "cancel":
                    canceller = subprocess.Popen([PROGRAM, "cancel", run.folder], stdout=subprocess.DEVNULL)
                else:
                    fcntl.flock(lock, fcntl.LOCK_UN)
                await results
        if options.then == "cancel":
            canceller.wait()
        print(f"  {options.then} took {meter}, one host's keepers {sum(keepers.spent().values()):.1f}")
        made, client = runs.find(run.folder).launches()[1:], await Client.connect(bench.server.address)
        outcomes = Counter(f"{it['outcome']} {it['reason'] or ''}".strip() for it in made)
        alive = sum(psutil.pid_exists(int(it)) for it in workers)
        unclosed = sum([not (await client.get_workflow_handle(it["id"]).describe()).close_time for it in made])
        print(f"  outcomes: {dict(outcomes)}   workers left: {alive}   workflows left open: {unclosed}")


class Meter:
    """Prints as the time since it was made, and the CPU that these processes have taken in it."""

    def __init__(self, pids):
        self.pids, self.before, self.began = pids, cpu_seconds(pids), time.perf_counter()

    def spent(self):
        return {name: now - self.before[name] for name, now in cpu_seconds(self.pids).items()}

    def __str__(self):
        spent = ", ".join(f"{name} {seconds:.1f}" for name, seconds in self.spent().items())
        return f"{time.perf_counter() - self.began:.0f} s   seconds of CPU: {spent}"


async def transfer(bench, options):
    """500 MB in `out/`, against the same job on the local launcher."""
    write = ("sh", "-c", 'head -c 500000000 /dev/zero > "$INSPAN_OUT/big"')
    async with open_run(bench.folder / "local") as run:
        local = await seconds(lambda: run.do(job(*write)))
    with bench.hosts(1, slots=1):
        async with bench.run(1) as run:
            await run.do(job("true"))
            remote = await seconds(lambda: run.do(job(*write)))
    print(f"transfer: 500 MB in {remote:.1f} s   local {local:.1f} s   ratio {remote / local:.2f}")


def main():
    parts = {part.__name__: part for part in (launch, scale, backlog, flight, transfer)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="by default, all")
    parser.add_argument("--store", choices=["folder", "s3"], default="s3")
    parser.add_argument("--launches", type=int, default=100)
    parser.add_argument("--tasks", type=int, default=24)
    parser.add_argument("--sleep", type=float, default=40, help="seconds for a builder; verify takes a quarter")
    parser.add_argument("--in-flight", type=int, default=1000)
    parser.add_argument("--slots", type=int, help="of each host in flight; with fewer, the rest wait in the queue")
    parser.add_argument("--hold", type=float, default=90, help="seconds for which launches in flight are measured")
    parser.add_argument("--then", choices=["cancel", "release"], default="cancel")
    parser.add_argument("--lost-after", type=float)
    parser.add_argument("--bare", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.bare:
        return asyncio.run(serve_bare(options.bare))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        server = stack.enter_context(closing(Temporal(folder / "temporal"))).ready()
        s3 = stack.enter_context(closing(S3(folder / "s3"))).ready() if options.store == "s3" else None
        bench = Bench(folder, server, s3, options.lost_after)
        # This process is the controller: it must see these servers, and none of the user's own settings.
        code = {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
        os.environ.clear()
        os.environ.update(bench.env | code, HOME=scratch, PATH=os.defpath)
        for name in options.parts or parts:
            asyncio.run(parts[name](bench, options))
    return None


if __name__ == "__main__":
    main()
