# Finds the CUDA toolkit. Defines GH_NVCC, GH_CUDA_ROOT, and the targets gh_cuda_headers and gh_cudart (static).

find_program(GH_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin REQUIRED)
get_filename_component(GH_CUDA_ROOT ${GH_NVCC}/../.. ABSOLUTE)
find_path(GH_CUDA_INCLUDE cuda_runtime_api.h HINTS ${GH_CUDA_ROOT}/include REQUIRED)
find_library(GH_CUDART libcudart_static.a HINTS ${GH_CUDA_ROOT} PATH_SUFFIXES lib64 lib REQUIRED)

add_library(gh_cuda_headers INTERFACE)
target_include_directories(gh_cuda_headers SYSTEM INTERFACE ${GH_CUDA_INCLUDE})
add_library(gh_cudart INTERFACE)
target_link_libraries(gh_cudart INTERFACE ${GH_CUDART} ${CMAKE_DL_LIBS} rt)
