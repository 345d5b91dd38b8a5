# A test in which the linker puts __wrap_NAME in the place of each function that is named.
function(frit_add_fault_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;WRAP")
  add_executable(${name} ${name}.c ${test_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  list(TRANSFORM test_WRAP PREPEND LINKER:--wrap=)
  target_link_options(${name} PRIVATE ${test_WRAP})
  target_link_libraries(${name} PRIVATE frit_testing)
  frit_add_test(${name} ${name})
endfunction()

frit_add_fault_test(test_disk WRAP mkdir mkostemp write fsync rename dlopen)
set(allocators malloc calloc posix_memalign free mmap munmap dlopen dlclose fopen opendir
    frit_allocate frit_allocate_data frit_duplicate frit_list_grow)
frit_add_fault_test(test_allocations SOURCES allocator.c onnx_model.c story.c WRAP ${allocators})
frit_add_fault_test(test_jit_allocations SOURCES allocator.c story.c WRAP ${allocators})
frit_add_fault_test(test_host WRAP frit_read_short_file sched_getaffinity)
