module @jit__lambda attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<3x100xf32>) -> (tensor<300xf16> {jax.result_info = "result"}) {
    %0 = stablehlo.custom_call @triton_kernel_call_ffi(%arg0) {backend_config = "", mhlo.backend_config = {opaque = "x\9C\E32\E0\E2\E1bI\CE/\A8\14`1\88\0A`\14`\94`T`\D4\12\F1\12\E2\12\E0`\17`\96bbNQbJa\D4bbR\D0b\E1b\12\10P\02\AB\06\00\D7U\07\BF"}, operand_layouts = [dense<[1, 0]> : tensor<2xindex>], result_layouts = [dense<0> : tensor<1xindex>]} : (tensor<3x100xf32>) -> tensor<300xf16>
    return %0 : tensor<300xf16>
  }
}
