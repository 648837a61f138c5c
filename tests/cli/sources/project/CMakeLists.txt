cmake_minimum_required(VERSION 3.24)
project(program LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)

add_executable(program main.cpp kernels.cu scale.cu)
set_target_properties(program PROPERTIES CUDA_ARCHITECTURES "86-real;90-real" CUDA_SEPARABLE_COMPILATION ON)
target_link_libraries(program CUDA::cudart_static)
