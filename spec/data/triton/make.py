"""Writes the calls and dumps in this folder with JAX's own serialiser and printers.

It needs `pip install jax jax-cuda12-plugin`, 0.12.1 or later, but no GPU.
"""
import zlib
from pathlib import Path

import jax
import jax.numpy as jnp
from jax_cuda12_plugin import _triton as triton

HERE = Path(__file__).resolve().parent
KERNELS = HERE.parents[1] / "lua/kernels/triton"


def array(bytes_to_zero=0):
    return triton.create_array_parameter(bytes_to_zero, 16)


def call(name, grid, parameters):
    ir = KERNELS / f"{name}.ttir"
    ptx = (KERNELS / f"{name}.ptx").read_text()
    kernel = triton.TritonKernel(name, 4, 1, 0, ptx, ir.read_text() if ir.exists() else "", 80)
    return triton.TritonKernelCall(kernel, grid, 1, 1, parameters)


def add(name, bytes_to_zero=0):
    return call(name, 2, [array(), array(), array(bytes_to_zero), triton.create_scalar_parameter(300, "i32")])


VALUES = [(True, "i1"), (-7, "i32"), (2**32 - 1, "u32"), (-(2**40), "i64"), (2**63, "u64"),
          (0.1, "fp32"), (0.1, "fp64")]
scalars = call("scalars", 1, [array()] + [triton.create_scalar_parameter(*value) for value in VALUES])
scalars = scalars.to_proto("every scalar", b"\0\xff\x1b[31m")
candidates = [(add("add"), "masked"), (add("add_one_too_many"), "one too many")]
tuned = triton.TritonAutotunedKernelCall("tuned add", candidates, []).to_proto("tuned add", b"")
plain = add("add", 1200).to_proto("add", b"")
(HERE / "scalars.bin").write_bytes(zlib.compress(scalars))
(HERE / "tuned.bin").write_bytes(zlib.compress(tuned))
(HERE / "add.pb").write_bytes(plain)


def custom_call(is_ffi, message, result, *operands, aliases=None):
    opaque = zlib.compress(message)
    if is_ffi:
        function = jax.ffi.ffi_call("triton_kernel_call_ffi", result, input_output_aliases=aliases)
        return function(*operands, opaque=opaque)
    return jax.ffi.ffi_call("triton_kernel_call", result, input_output_aliases=aliases, custom_call_api_version=2,
                            legacy_backend_config=opaque)(*operands)


def program(is_ffi, x, y):
    total = custom_call(is_ffi, plain, x, x, y, x, aliases={2: 0})
    return total, custom_call(is_ffi, scalars, jax.ShapeDtypeStruct((7,), jnp.float64))


jax.config.update("jax_enable_x64", True)
for form in "legacy", "ffi":
    x = jax.ShapeDtypeStruct((3, 100), jnp.float32)
    lowered = jax.jit(program, static_argnums=0).lower(form == "ffi", x, x)
    (HERE / f"{form}.mlir").write_text(lowered.as_text("stablehlo"))
    (HERE / f"{form}.hlo").write_text(lowered.as_text("hlo"))

# 7 is CU_TENSOR_MAP_DATA_TYPE_FLOAT32, and 3 is CU_TENSOR_MAP_SWIZZLE_128B.
descriptor = triton.create_tma_descriptor_parameter(7, 3, [3, 100], [100, 1], [2, 32], 0)
copy = triton.TritonKernelCall(triton.TritonKernel("copy", 4, 1, 0, "", "", 90), 1, 1, 1, [descriptor, array()])
message = copy.to_proto("copy", b"")
(HERE / "descriptor.pb").write_bytes(message)
copying = jax.jit(lambda source: custom_call(True, message, jax.ShapeDtypeStruct((300,), jnp.float16), source))
(HERE / "descriptor.mlir").write_text(copying.lower(x).as_text("stablehlo"))
