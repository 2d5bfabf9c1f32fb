# gh_kernels embeds the harness's device code twice: as PTX for the emulator, and as a fatbin for GPUs.

execute_process(COMMAND ${GH_NVCC} --list-gpu-code OUTPUT_VARIABLE listed COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "sm_[0-9]+" architectures "${listed}")
list(SORT architectures COMPARE NATURAL)
list(REMOVE_DUPLICATES architectures)
list(GET architectures 0 oldest)
string(REPLACE sm_ compute_ ptx_target ${oldest})

set(strict_nvcc "")
set(strict_ptxas "")
if(GPUHARNESS_WERROR)
  set(strict_nvcc -Werror=all-warnings)
  set(strict_ptxas -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
endif()

foreach(name kernels defects)
  add_custom_command(OUTPUT ${name}.ptx
    COMMAND ${GH_NVCC} -ptx -arch=${ptx_target} -Wno-deprecated-gpu-targets ${strict_nvcc}
            -I${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -o ${name}.ptx
    DEPENDS ${name}.cu abi.h
    COMMENT "Compiling ${name}.cu" VERBATIM)
endforeach()
set(ptx ${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx)

# The program embeds defects.ptx for its selftest.
add_custom_target(gh_defects DEPENDS defects.ptx)

# Assembling that one PTX for every architecture is quick, and a GPU then runs the very code that the emulator tests.
# It is not compressed, so that the stand-in for the CUDA Runtime can read it.
set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
list(JOIN architectures "," codes)
add_custom_command(OUTPUT ${fatbin}
  COMMAND ${GH_NVCC} -fatbin --no-compress -arch=${ptx_target} -code=${codes},${ptx_target}
          -Wno-deprecated-gpu-targets ${strict_ptxas} ${ptx} -o ${fatbin}
  DEPENDS ${ptx}
  COMMENT "Assembling the harness's kernels for ${codes}" VERBATIM)

add_library(gh_kernels STATIC)
target_link_libraries(gh_kernels PUBLIC gh_settings)
target_link_libraries(gh_layers INTERFACE gh_kernels)
gh_embed(gh_kernels gh_kernels_ptx ${ptx})
gh_embed(gh_kernels gh_kernels_fatbin ${fatbin})

# Machine code for each architecture would take minutes to build, so a driver compiles these when they are first used.
add_custom_command(OUTPUT blas.fatbin
  COMMAND ${GH_NVCC} -fatbin --no-compress -std=c++17 -arch=${ptx_target} -Wno-deprecated-gpu-targets ${strict_nvcc}
          -I${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/blas.cu -o blas.fatbin
  DEPENDS blas.cu blas_abi.h
  COMMENT "Compiling blas.cu" VERBATIM)
gh_embed(gh_kernels gh_blas_fatbin ${CMAKE_CURRENT_BINARY_DIR}/blas.fatbin)
