# gh_cuda leaves the CUDA Runtime's symbols open, so that tests can supply a stand-in for it. A program gets NVIDIA's
# unless its target has the property GH_OWN_CUDART.
gh_layer(gh_cuda gh_base gh_ptx)
target_link_libraries(gh_cuda PRIVATE gh_cuda_headers)
target_link_libraries(gh_cuda INTERFACE $<$<NOT:$<BOOL:$<TARGET_PROPERTY:GH_OWN_CUDART>>>:gh_cudart>)
