"""Writes the Triton cache entries beside this file. Needs `pip install triton`, and no GPU."""

import json
import re
from pathlib import Path

import kernels
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

HERE = Path(__file__).resolve().parent
PTX_VERSION = 88  # so that the assembler of CUDA 12.9 takes it


def shorten(ptx):
    """Leaves out comments, and what would record where it was built."""
    ptx = re.sub(r"\.section\s+\.debug_(info|abbrev)\s*\{.*?\}", "", ptx, flags=re.S)
    ptx = re.sub(r'(\.file\s+\d+ ")[^"]*/', r"\1", re.sub(r"//.*", "", ptx))
    return "".join(" ".join(line.split()) + "\n" for line in ptx.splitlines() if line.strip())


def write(name, arch, kernel, types, constants=None, **options):
    aligned = {(i,): [["tt.divisibility", 16]] for i, each in enumerate(types) if each.startswith("*")}
    source = ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)), constants, aligned)
    built = triton.compile(source, GPUTarget("cuda", arch, 32), {"ptx_version": PTX_VERSION, **options})
    metadata = json.loads(Path(built.metadata_group[built.name + ".json"]).read_text())
    metadata.pop("extern_libs")
    (HERE / f"{name}_{arch}.json").write_text(json.dumps(metadata) + "\n")
    (HERE / f"{name}_{arch}.ptx").write_text(shorten(built.asm["ptx"]))


def described(element, *block):
    return f"tensordesc<{element}{list(block)}>"


if __name__ == "__main__":
    for arch in 80, 90:
        write("double", arch, kernels.double, [described("fp32", 8, 16)] * 2)
    write("increment_groups", 90, kernels.increment_groups, ["*fp32", "*fp32", "i32"])
    tiles = [described("fp16", 64, 32), *[described("fp16", 32, 32)] * 2, described("fp32", 64, 32)]
    write("attention", 90, kernels.attention, [*tiles, "i32"], num_stages=2)
    tiles = [described("fp16", 128, 32), described("fp16", 32, 32), described("fp32", 128, 32)]
    write("product_in_clusters", 90, kernels.product, [*tiles, "i32", "constexpr"], {"specialised": False}, num_ctas=2)
    for arch in 90, 100:
        write("specialised_product", arch, kernels.product_of_pointers, ["*fp16", "*fp16", "*fp32", *["i32"] * 3])
