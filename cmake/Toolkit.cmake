# Finds a CUDA toolkit, or installs NVIDIA's wheels into the build folder.
# Defines GH_NVCC, GH_CUDA_ROOT, and the targets gh_cuda_headers and gh_cudart (static).

set(GPUHARNESS_FETCH_CUDA AUTO CACHE STRING "Use NVIDIA's wheels: AUTO (if there is no toolkit), ON or OFF")
set(GH_OLDEST_CUDA 12.8)
set(GH_CUDA_WHEELS
  nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-cuda-nvrtc==13.0.88
  nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-nvtx==13.0.85)

# Sets the GH_ variables in the caller, if the toolkit of `nvcc` has all that the build needs.
function(gh_try_toolkit nvcc)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  if(NOT banner MATCHES "release ([0-9.]+)" OR CMAKE_MATCH_1 VERSION_LESS GH_OLDEST_CUDA)
    message(STATUS "Passing over ${nvcc}: it is not from CUDA ${GH_OLDEST_CUDA} or later")
    return()
  endif()
  set(version ${CMAKE_MATCH_1})
  file(REAL_PATH ${nvcc} nvcc)
  get_filename_component(root ${nvcc}/../.. ABSOLUTE)
  set(target targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
  set(only_here PATHS ${root} ${root}/${target} ${root}/targets/sbsa-linux NO_DEFAULT_PATH NO_CACHE)
  find_path(gh_found_headers cuda_runtime_api.h ${only_here} PATH_SUFFIXES include)
  find_file(gh_found_runtime libcudart_static.a ${only_here} PATH_SUFFIXES lib64 lib lib/${CMAKE_LIBRARY_ARCHITECTURE})
  if(NOT gh_found_runtime OR NOT EXISTS ${gh_found_headers}/nvrtc.h)
    message(STATUS "Passing over ${nvcc}: its toolkit lacks cuda_runtime_api.h, nvrtc.h or libcudart_static.a")
    return()
  endif()
  message(STATUS "Using CUDA ${version} in ${root}")
  set(GH_NVCC ${nvcc} PARENT_SCOPE)
  set(GH_CUDA_ROOT ${root} PARENT_SCOPE)
  set(GH_CUDA_INCLUDE ${gh_found_headers} PARENT_SCOPE)
  set(GH_CUDART ${gh_found_runtime} PARENT_SCOPE)
endfunction()

# The list of wheels is written last, so an install that was cut short is done again.
function(gh_fetch_wheels folder)
  if(EXISTS ${folder}/wheels.txt)
    file(READ ${folder}/wheels.txt installed)
  endif()
  if("${installed}" STREQUAL "${GH_CUDA_WHEELS}")
    return()
  endif()
  message(NOTICE "Installing NVIDIA's CUDA compiler and runtime from PyPI into ${folder} (about 200 MB to download)")
  file(REMOVE_RECURSE ${folder})
  execute_process(RESULT_VARIABLE failure
    COMMAND ${CMAKE_COMMAND} -E env PIP_ROOT_USER_ACTION=ignore
            python3 -m pip install --quiet --disable-pip-version-check --no-deps --only-binary=:all:
            --target ${folder} ${GH_CUDA_WHEELS})
  if(failure)
    message(FATAL_ERROR "pip could not install them. Install python3-pip (scripts/setup does), or set CUDA_HOME to a "
                        "CUDA Toolkit, ${GH_OLDEST_CUDA} or later.")
  endif()
  file(WRITE ${folder}/wheels.txt "${GH_CUDA_WHEELS}")
endfunction()

set(GH_NVCC "")
if(NOT GPUHARNESS_FETCH_CUDA STREQUAL "ON")
  find_program(gh_nvcc_on_path nvcc NO_CACHE)
  foreach(nvcc ${CUDAToolkit_ROOT}/bin/nvcc $ENV{CUDA_HOME}/bin/nvcc $ENV{CUDA_PATH}/bin/nvcc ${gh_nvcc_on_path}
               /usr/local/cuda/bin/nvcc /opt/cuda/bin/nvcc)
    if(NOT GH_NVCC AND EXISTS ${nvcc} AND NOT nvcc STREQUAL /bin/nvcc)
      gh_try_toolkit(${nvcc})
    endif()
  endforeach()
endif()
if(NOT GH_NVCC AND GPUHARNESS_FETCH_CUDA)
  gh_fetch_wheels(${PROJECT_BINARY_DIR}/cuda)
  gh_try_toolkit(${PROJECT_BINARY_DIR}/cuda/nvidia/cu13/bin/nvcc)
endif()
if(NOT GH_NVCC)
  message(FATAL_ERROR "No CUDA Toolkit ${GH_OLDEST_CUDA} or later: set CUDA_HOME, or -DGPUHARNESS_FETCH_CUDA=ON")
endif()

add_library(gh_cuda_headers INTERFACE)
target_include_directories(gh_cuda_headers SYSTEM INTERFACE ${GH_CUDA_INCLUDE})
add_library(gh_cudart INTERFACE)
target_link_libraries(gh_cudart INTERFACE ${GH_CUDART} ${CMAKE_DL_LIBS} rt)

# The layouts of NVIDIA's installer, its archives, its wheels, its Debian packages, and Debian's own.
gh_notice(cudart ${GH_CUDA_ROOT}/EULA.txt ${GH_CUDA_ROOT}/LICENSE
  ${GH_CUDA_ROOT}/../../nvidia_cuda_runtime-*/licenses/License.txt
  ${GH_CUDA_ROOT}/dist-info/nvidia_cuda_runtime-*/licenses/License.txt
  /usr/share/doc/cuda-cudart-dev-*/copyright /usr/share/doc/nvidia-cuda-dev/copyright)
