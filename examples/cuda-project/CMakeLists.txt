cmake_minimum_required(VERSION 3.18)

# coincide runs PTX, which this keeps beside the machine code, and it stands in for the shared runtime.
set(CMAKE_CUDA_ARCHITECTURES 80 CACHE STRING "")
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
project(histogram CUDA)

add_executable(histogram histogram.cu)
# These give findings the lines of the kernels and of the host's code.
target_compile_options(histogram PRIVATE -lineinfo -g)

enable_testing()
add_test(NAME careful COMMAND histogram)
# This test has a race on purpose.
add_test(NAME hasty COMMAND histogram hasty)
