set(GPU_TARGETS ${QUDA_GPU_ARCH})
# No such folder exists.
target_include_directories(quda PUBLIC ${ROCM_PATH}/hipfft/include)
