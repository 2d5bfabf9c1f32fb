"""Proves the rewriter on more kernels than the tests have time for. It takes minutes, and needs no GPU.

sweep.py BUILD [FILE...]

A Lua file is run on the emulator twice: as it is with the bounds check, and rewritten without it. Verdicts and bounds
findings must agree. Each module that this loads, and each .cu or .ptx file, is then loaded on the stand-in, whose ptxas
must accept it rewritten for sm_80 and sm_90, or for its own target if that is later, with no more shared memory.
An object or a program that has PTX is loaded like a .ptx file.
Without files it takes the specs, the benchmarks' workloads, and all PTX in spec.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

SPEC = Path(__file__).resolve().parents[1]
ARCHITECTURES = {"hopper": "sm_90a", "blackwell": "sm_100a", "blackwell_rtx": "sm_120a"}
# These are about the emulator's tools and its own accounts, which show the added code.
LEFT_OUT = ("debugger_spec.lua", "provenance_spec.lua")
# On a GPU, findings arrive only with a wait.
UNWAITED = "testALaunchThatOutlastsItsProcessIsNoPass"
LOAD = "local module = dev:load(os.getenv 'MODULE') for _, name in ipairs(module:kernels()) do module:kernel(name) end"


def run(*words: object, **environment: object) -> subprocess.CompletedProcess[str]:
    variables = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    return subprocess.run([str(word) for word in words], env=variables, capture_output=True, check=False,
                          encoding="utf-8", errors="replace")


def outcomes(program: Path, spec: Path, scratch: Path, checks: str, **environment: object) -> tuple[dict, str]:
    """Each test's verdict and bounds findings, by its name; and the console's text."""
    trace = scratch / "trace.json"
    done = run(program, "test", "--device", "emu", "--arch", ARCHITECTURES.get(spec.parent.name, "sm_80"),
               "--timeout", 0, "--checks", checks, "--trace", trace, spec, **environment)
    events = json.loads(trace.read_text(encoding="utf-8"))["traceEvents"]
    tests, findings = {}, []
    for event in events:
        if event.get("cat") == "finding" and re.match("oob_|use_after_free", event["name"]):
            # A spec that allocates in the order of a Lua table numbers things differently in each run.
            findings.append(re.sub(r"#\d+", "#", event["args"]["detail"]))
        elif event.get("cat") == "test":
            tests[event["name"]], findings = (event["args"]["status"], sorted(findings)), []
    return tests, done.stdout + done.stderr


def compare(build: Path, spec: Path, scratch: Path, totals: Counter) -> None:
    program = build / "gpuharness"
    rewriting = {"GPUHARNESS_REWRITE": 1, "GPUHARNESS_KEEP_PTX": scratch}
    actual, console = outcomes(program, spec, scratch, "none", **rewriting)
    expected, _ = outcomes(program, spec, scratch, "bounds")
    for name, (status, findings) in expected.items():
        got = actual.get(name, ("missing", []))
        is_skipped = "skipped" in (status, got[0]) or name.endswith(UNWAITED)
        verdict = "skipped" if is_skipped else "agree" if got == (status, findings) else "differ"
        totals[f"tests {verdict}"] += 1
        totals["findings agree"] += len(findings) * (verdict == "agree")
        if verdict == "differ":
            print(f"{name}\n  original: {status}", *findings, f"  rewritten: {got[0]}", *got[1], sep="\n")
    for refusal in sorted(set(re.findall(r"warning: (.* was not rewritten.*)", console))):
        print(refusal)


def shared_bytes(report: str) -> dict[str, str]:
    """What ptxas says of each kernel's shared memory."""
    kernels = report.split("Compiling entry function ")[1:]
    return {text.split()[0]: "".join(re.findall(r"(\d+) bytes smem", text)) for text in kernels}


def assemble(build: Path, module: Path, scratch: Path, totals: Counter) -> None:
    target = re.search(r"^\s*\.target\s+sm_(\d+)([af]?)", module.read_text(encoding="latin-1"), re.MULTILINE)
    number, suffix = (int(target[1]), target[2]) if target else (80, "")
    log = scratch / "jit.log"
    for arch in [number] if suffix or number >= 90 else [80, 90] if number <= 80 else [90]:
        log.write_text("")
        run(build / "gpuharness-standin", "--device", "cuda", "--checks", "bounds", "--timeout", 0, "-e", LOAD,
            MODULE=module, STANDIN_ARCH=arch, STANDIN_JIT_LOG=log)
        attempts = [text for text in log.read_text().split("== ")[1:] if "_zones'" not in text]
        if not attempts or attempts[0].startswith("refused"):
            totals["modules that ptxas refuses as they are"] += 1
        elif (len(attempts) > 1 and attempts[-1].startswith("accepted")
              and shared_bytes(attempts[0]) == shared_bytes(attempts[-1])):
            totals["modules accepted"] += 1
            totals["kernels accepted"] += attempts[-1].count("Compiling entry function")
        elif "Insufficient registers" in attempts[-1]:
            totals["modules left to redzones, since more registers would shrink their blocks"] += 1
        else:
            totals["modules differ"] += 1
            print(f"{module}, for sm_{arch}:", attempts[-1] if len(attempts) > 1 else "it was not rewritten")


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    build, files = Path(sys.argv[1]).resolve(), [Path(name).resolve() for name in sys.argv[2:]]
    if not files:
        files = [*SPEC.glob("lua/*_spec.lua"), *SPEC.glob("architectures/*/*_spec.lua"), *SPEC.glob("bench/**/*.cu")]
        files = sorted(file for file in [*files, *SPEC.glob("**/*.ptx")] if file.name not in LEFT_OUT)
    totals: Counter = Counter()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(os.environ.get("GPUHARNESS_KEEP_PTX", folder))
        for spec in (file for file in files if file.suffix == ".lua"):
            compare(build, spec, scratch, totals)
        # The stand-in would get a cubin of these, and so not know the original's registers.
        for source in (file for file in files if file.suffix == ".cu"):
            done = run(build / "gpuharness", "--device", "emu", "--checks", "none", "--timeout", 0, "-e", LOAD,
                       MODULE=source, GPUHARNESS_REWRITE=1, GPUHARNESS_KEEP_PTX=scratch)
            totals["sources that do not load"] += done.returncode != 0
        modules = [*(file for file in files if file.suffix not in (".lua", ".cu")), *sorted(scratch.glob("*.ptx"))]
        for module in {module.read_bytes(): module for module in modules}.values():
            assemble(build, module, scratch, totals)
    print(", ".join(f"{count} {what}" for what, count in sorted(totals.items()) if count))
    return int(totals["tests differ"] + totals["modules differ"] > 0 or not totals["modules accepted"])


if __name__ == "__main__":
    sys.exit(main())
