# libFuzzer comes with clang, but its archive links with gcc too. So the sanitized build by gcc can
# be fuzzed as it is, though without coverage.
execute_process(COMMAND clang -print-runtime-dir OUTPUT_VARIABLE clang_runtime
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_library(LIBFUZZER NAMES clang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR} clang_rt.fuzzer
             PATHS ${clang_runtime} NO_DEFAULT_PATH REQUIRED)

add_library(fuzz_harness OBJECT harness.c)
target_include_directories(fuzz_harness PUBLIC ..)
target_link_libraries(fuzz_harness PUBLIC frit_static frit_internal ${LIBFUZZER} stdc++)
foreach(function frit_file_map frit_file_evict frit_allocate frit_allocate_data frit_duplicate)
  target_link_options(fuzz_harness INTERFACE LINKER:--wrap=${function})
endforeach()

add_custom_target(fuzzers)
foreach(reader text onnx npy safetensors einsum)
  add_executable(fuzz_${reader} fuzz_${reader}.c)
  set_target_properties(fuzz_${reader} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(fuzz_${reader} PRIVATE fuzz_harness)
  add_dependencies(fuzzers fuzz_${reader})
endforeach()
