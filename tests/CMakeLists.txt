option(FRIT_UNIT_TESTS "Build the tests that need cmocka and MPFR" ON)
set(test_libraries frit_static frit_internal)
if(FRIT_UNIT_TESTS)
  find_library(CMOCKA_LIBRARY cmocka REQUIRED)
  find_library(MPFR_LIBRARY mpfr REQUIRED)
  list(APPEND test_libraries ${CMOCKA_LIBRARY} ${MPFR_LIBRARY})
  file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
  file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
endif()

# Everything that a test links: the library with its internal headers, and tests/support.
add_library(frit_testing INTERFACE)
target_include_directories(frit_testing INTERFACE .)
target_compile_definitions(frit_testing INTERFACE FRIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

if(support_sources)
  add_library(frit_support STATIC ${support_sources})
  target_include_directories(frit_support PRIVATE .)
  target_compile_definitions(frit_support PRIVATE FRIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(frit_support PRIVATE ${test_libraries})
  target_link_libraries(frit_testing INTERFACE frit_support)
endif()
target_link_libraries(frit_testing INTERFACE ${test_libraries})

set(FRIT_TEST_GPU opencl CACHE STRING "The device of the tests whose names start with gpu_")
# Up to GCC 13, ASan at times misplaces a loaded library's thread-local block, and then crashes as it
# looks for leaks (google/sanitizers, issue 1322).
set(environment FRIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/pocl
    ASAN_OPTIONS=intercept_tls_get_addr=0
    LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/gpu/leaks.txt:print_suppressions=0)

# Registers a command as a test, with its compiled programs cached inside the build folder.
function(frit_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endfunction()

foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE frit_testing)
  frit_add_test(${name} ${name})
endforeach()

file(GLOB differential CONFIGURE_DEPENDS differential/CMakeLists.txt)
if(differential)
  add_subdirectory(differential)
endif()

add_subdirectory(faults)

option(FRIT_FUZZ "Build the targets of libFuzzer, which needs clang and its runtime" OFF)
if(FRIT_FUZZ)
  add_subdirectory(fuzz)
endif()

add_executable(dense ../examples/dense.c)
target_link_libraries(dense PRIVATE frit::frit)

add_executable(transformer ../examples/transformer.c)
target_link_libraries(transformer PRIVATE frit::frit)
frit_add_test(transformer ${CMAKE_CURRENT_SOURCE_DIR}/examples/check_transformer.sh
              $<TARGET_FILE:transformer>)
frit_add_test(gpu_transformer ${CMAKE_CURRENT_SOURCE_DIR}/examples/check_transformer.sh
              $<TARGET_FILE:transformer> ${FRIT_TEST_GPU})
frit_add_test(nvrtc_transformer ${CMAKE_CURRENT_SOURCE_DIR}/gpu/check_cubins.sh
              $<TARGET_FILE:transformer> cuda)
set_tests_properties(nvrtc_transformer PROPERTIES SKIP_RETURN_CODE 77)

# It fails unless it reaches the exact energy.
add_executable(spin_chain ../examples/spin_chain.c)
target_link_libraries(spin_chain PRIVATE frit::frit m)
frit_add_test(spin_chain spin_chain)

set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/install)
frit_add_test(exports ${scripts}/check_exports.sh $<TARGET_FILE:frit_shared>)
frit_add_test(installation ${scripts}/check_installation.sh ${PROJECT_BINARY_DIR}
              ${CMAKE_C_COMPILER} "-std=c11 ${CMAKE_C_FLAGS}")
