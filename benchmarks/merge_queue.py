"""The merge queue's time for changes that are all ready, as a ratio to running their verify once for each in turn.

python benchmarks/merge_queue.py [--changes 16] [--verify 5] [--rounds 3]

Each change is a lane of its own that has stopped at `--until commit`, and the base has moved since. The clock runs from
the start of one `inspan lane allow --until merge` for each until the last has exited. A bad change passed on its own
commit, and fails on the moved base.
"""

import argparse
import statistics
import time

from bench import INSPAN, new_bench


def trial(bench, changes, seconds, bad):
    """The queue's seconds and its runs of verify, and the seconds of one verify after another."""
    log, run = bench.folder / "log", bench.run
    verify = f"test -e moved || exit 0; echo >> {log}; sleep {seconds}; ! test -e bad"

    run("git init && echo Shop > README && git add . && git commit -m Begin")
    for number in range(changes):
        builder = f"--worker=cmd:touch {'bad' if number == bad else f'change-{number}'}"
        flags = [f"--id=lane-{number}", f"--verify={verify}", builder, f"--reviewer={bench.reviewer}"]
        run([INSPAN, "lane", "start", f"Change {number}", *flags, *["--repairs=0"] * (number == bad)])
    run("touch moved && git add . && git commit -m Move")

    began = time.perf_counter()
    lanes = [bench.start([INSPAN, "lane", "allow", f"lane-{number}", "--until=merge"]) for number in range(changes)]
    refused = [number for number, lane in enumerate(lanes) if lane.wait()]
    queued, verifies = time.perf_counter() - began, len(log.read_text())
    assert refused == [bad] * (bad is not None), refused
    assert len([*bench.project.glob("change-*")]) == changes - len(refused)

    began = time.perf_counter()
    for _ in range(changes):
        run(verify)
    return queued, verifies, time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=16)
    parser.add_argument("--verify", type=float, default=5, help="seconds")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    spread = [(2 * round + 1) * options.changes // (2 * options.rounds) for round in range(options.rounds)]
    for label, bads in (("all good", [None] * options.rounds), ("one bad", spread)):
        rounds = []
        for bad in bads:
            with new_bench() as bench:
                rounds.append(trial(bench, options.changes, options.verify, bad))
        queued, verifies, serial = zip(*rounds, strict=True)
        ratios = [ours / theirs for ours, theirs in zip(queued, serial, strict=True)]
        print(
            f"{label}: {statistics.median(queued):.1f} s and {min(verifies)} to {max(verifies)} runs of verify, "
            f"against {statistics.median(serial):.1f} s; ratio {statistics.median(ratios):.2f} "
            f"({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
