cmake_minimum_required(VERSION 3.18...3.31)
project(icpath LANGUAGES CXX)

set(ICPATH_SANITIZE "" CACHE STRING "The sanitizers to build with, such as address,undefined")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_kernels NOMINSIZE
  cpp/bindings/losses.cpp cpp/bindings/matrices.cpp cpp/bindings/module.cpp cpp/bindings/rows.cpp cpp/bindings/search.cpp
  cpp/binning.cpp cpp/cuts.cpp cpp/histograms.cpp cpp/knots.cpp cpp/levels.cpp cpp/losses.cpp cpp/matrices.cpp
  cpp/profiles.cpp cpp/ramps.cpp cpp/rules.cpp cpp/scan.cpp cpp/settled.cpp cpp/steps.cpp cpp/subsets.cpp cpp/survival.cpp
  cpp/text.cpp cpp/threads.cpp)
target_compile_features(_kernels PRIVATE cxx_std_17)
target_link_libraries(_kernels PRIVATE Threads::Threads)

if(MSVC)
  # Standard C++, whose lambdas see a function's constants; no reordered sums; no warning of GCC's pragmas.
  target_compile_options(_kernels PRIVATE /permissive- /utf-8 /fp:precise /wd4068)
else()
  # None of these changes a result. Without fused multiply-adds every vector width rounds alike;
  # without errno and traps the compiler may vectorise loops that hold a square root or a choice.
  target_compile_options(_kernels PRIVATE
    -Wall -Wextra -ffp-contract=off -fno-math-errno -fno-trapping-math)
endif()

if(ICPATH_SANITIZE)
  target_compile_options(_kernels PRIVATE
    -g -O1 -fsanitize=${ICPATH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(_kernels PRIVATE -fsanitize=${ICPATH_SANITIZE})
endif()

install(TARGETS _kernels LIBRARY DESTINATION icpath)
