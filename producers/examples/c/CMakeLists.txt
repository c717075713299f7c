# A project of its own, built against an installed libdrover.
cmake_minimum_required(VERSION 3.18)
project(provision C)

find_package(drover 0.1 REQUIRED)
add_executable(provision provision.c)
target_link_libraries(provision PRIVATE drover::drover)
