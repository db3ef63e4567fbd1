cmake_minimum_required(VERSION 3.24)
project(distances CXX)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_executable(distances main.cpp distances.cpp)
