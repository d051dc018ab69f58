"""Fuzz byre's own parsers with atheris: `python bench/fuzz.py [TARGET...] [--seconds N]`. See docs/testing.md."""

import argparse
import gc
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random
from types import FunctionType

# In place of this folder, where this script would hide the package of the same name.
sys.path[0] = str(Path(__file__).resolve().parents[1] / "tests")

HANG_SECONDS, MOST_MEGABYTES = 10, 2000


def fuzz(name: str, corpus: Path, seconds: int) -> None:
    """libFuzzer ends the process."""
    import atheris

    from fuzz.json_lines import SOURCE
    from fuzz.target import FAILED
    from fuzz.targets import TARGETS

    target = TARGETS[name]
    # Instrumenting all of byre would take longer than a short run does.
    folders = {(SOURCE / file).parent for file in target.covers}
    folders |= {folder.parent for folder in folders if folder.parent.name == "agents"}
    names = set(map(str, folders))
    for found in gc.get_objects():
        if isinstance(found, FunctionType) and os.path.dirname(found.__code__.co_filename) in names:
            atheris.instrument_func(found)

    def mutate(data: bytes, longest: int, seed: int) -> bytes:
        chance = Random(seed)
        return target.mutate(data, chance)[:longest] if chance.random() < 0.8 else atheris.Mutate(data, longest)

    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    (FAILED / name).mkdir(parents=True, exist_ok=True)
    options = {
        "max_total_time": seconds,
        "max_len": target.longest,
        "len_control": 0,
        "timeout": HANG_SECONDS,
        "rss_limit_mb": MOST_MEGABYTES,
        "artifact_prefix": f"{FAILED / name}/",
        "print_final_stats": 1,
    }
    words = [f"-{option}={value}" for option, value in options.items()]
    atheris.Setup([sys.argv[0], *words, str(corpus)], target.check, custom_mutator=mutate)
    atheris.Fuzz()


def measure(name: str, corpus: Path) -> None:
    """Print how much of the target's files its corpus reaches, and which lines it misses."""
    import coverage

    measurement = coverage.Coverage(data_file=None, source_pkgs=["byre"])
    with measurement.collect():
        from fuzz.json_lines import SOURCE
        from fuzz.targets import TARGETS

        for path in corpus.iterdir():
            TARGETS[name].check(path.read_bytes())
    files = [measurement.analysis2(str(SOURCE / file)) for file in TARGETS[name].covers]
    statements, missed = (sum(len(file[column]) for file in files) for column in (1, 3))
    gaps = "; ".join(f"{Path(path).name} {lines}" for path, _, _, _, lines in files if lines)
    print(f"{statements - missed} of {statements} statements", f"(not {gaps})" * bool(gaps))


def run(name: str, corpus: Path, seconds: int) -> bool:
    """Each stage has a process of its own, which must import byre in its own way."""
    corpus.mkdir(parents=True, exist_ok=True)

    def stage(which: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, __file__, name, f"--seconds={seconds}", f"--corpus={corpus}", f"--stage={which}"]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")

    if (done := stage("fuzz")).returncode:
        told = [line[:1000] for line in done.stdout.splitlines() if not re.match(r"#\d|INFO|stat::|Base64|0x", line)]
        print(f"{name}: FAILED", *told[-25:], sep="\n    ", flush=True)
        return False
    [runs] = re.findall(r"number_of_executed_units: (\d+)", done.stdout)
    measured = stage("measure")
    print(f"{name}: {int(runs):,} runs, {measured.stdout.strip()}", flush=True)
    return not measured.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    parser.add_argument("--corpus", type=Path, help="keep what was found in this folder, and go on from there")
    parser.add_argument("--stage", choices=["fuzz", "measure"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.seconds < 1:
        parser.error("--seconds must be 1 or more")
    if args.stage:
        fuzz(*args.targets, args.corpus, args.seconds) if args.stage == "fuzz" else measure(*args.targets, args.corpus)
        return 0
    from fuzz.targets import TARGETS

    if unknown := set(args.targets) - TARGETS.keys():
        parser.error(f"there is no target {unknown.pop()}; there are {', '.join(TARGETS)}")
    with tempfile.TemporaryDirectory() as scratch:
        passed = [run(name, (args.corpus or Path(scratch)) / name, args.seconds) for name in args.targets or TARGETS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
