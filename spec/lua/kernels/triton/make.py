"""Compiles kernels.py for sm_80, which needs `pip install triton` but no GPU, and copies Triton's cache to this folder.

Only the folders of this machine are taken out of the copies.
"""
import os
import re
import tempfile
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import kernels

HERE = Path(__file__).resolve().parent

# A pointer, and an integer marked ":16", is promised to be a multiple of 16. A number is a constexpr.
SIGNATURES = {
    "add": "*fp32 *fp32 *fp32 i32 256",
    "add_one_too_many": "*fp32 *fp32 *fp32 i32 256",
    "scalars": "*fp64 i1 i32 u32 i64 u64 fp32 fp64",
    "layer_norm": "*fp32 *fp32 *fp32 *fp32 i32 fp32 256",
    "attention": "*fp16 *fp16 *fp16 *fp16 i32 fp32 32 32 16",
    "count_and_peak": "*i32 *i32 *i32 i32 256",
    "sum_rows_under_lock": "*i32 *i32 *i32 128",
    "prefix_sum": "*i64 *i64 i32 512",
    "recurrence": "*fp32 *fp32 *fp32 i32 256",
    "matmul_bf16": "*bf16 *bf16 *fp32 i32 i32:16 i32:16",
    "matmul_tf32": "*fp32 *fp32 *fp32 i32 i32:16 i32:16",
    "matmul_i8": "*i8 *i8 *i32 i32 i32:16 i32:16",
    "arg_max": "*fp32 *i32 i32 256",
    "transpose": "*fp16 *fp16 i32:16 i32:16 32",
    "sort": "*i32 *i32 128",
    "narrow_scalars": "*fp32 fp16 bf16",
}
# Enough stages to need more than 48 KiB of shared memory.
OPTIONS = {"matmul_tf32": {"num_stages": 8}}


def source_of(name, words):
    function = getattr(kernels, name)
    signature, constants, attributes = {}, {}, {}
    for index, (argument, word) in enumerate(zip(function.arg_names, words, strict=True)):
        signature[argument] = "constexpr" if word.isdigit() else word.removesuffix(":16")
        if word.isdigit():
            constants[argument] = int(word)
        if word.startswith("*") or word.endswith(":16"):
            attributes[(index,)] = [["tt.divisibility", 16]]
    return ASTSource(function, signature, constants, attributes)


def without_folders(text):
    text = re.sub(r"\t\.section\t\.debug_(abbrev|info)\n\t\{.*?\t\}\n", "", text, flags=re.DOTALL)
    return text.replace(f"{HERE}/", "").replace(f"{Path(triton.__file__).parent.parent}/", "")


with tempfile.TemporaryDirectory() as cache:
    os.environ["TRITON_CACHE_DIR"] = cache
    for name, signature in SIGNATURES.items():
        triton.compile(source_of(name, signature.split()), GPUTarget("cuda", 80, 32), OPTIONS.get(name))
        for suffix in ["json", "ptx"] + (["ttir"] if name in ("add", "transpose", "narrow_scalars") else []):
            (file,) = Path(cache).glob(f"*/{name}.{suffix}")
            (HERE / file.name).write_text(without_folders(file.read_text()))
