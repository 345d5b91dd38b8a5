cmake_minimum_required(VERSION 3.21)
project(frit VERSION 0.1.0 DESCRIPTION "An embeddable tensor compiler" LANGUAGES C)

option(FRIT_OPENMP "Run kernels on OpenMP threads, if the compiler has them" ON)
option(FRIT_PYTHON "Build the Python package, for Python_EXECUTABLE, into python/frit" OFF)
option(FRIT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FRIT_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Constant folding and the evaluator must round each operation on its own.
add_compile_options(-ffp-contract=off)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wstrict-prototypes -Wmissing-prototypes $<$<BOOL:${FRIT_WERROR}>:-Werror>)
# An enum that names an integer constant may meet a float.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-enum-float-conversion>)
add_compile_definitions(_GNU_SOURCE)
# The cache tells builds of frit apart by this.
add_link_options(LINKER:--build-id)

include(GNUInstallDirs)
include(cmake/library.cmake)
add_subdirectory(cli)
if(FRIT_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/install.cmake)

if(FRIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
