file(GLOB rules CONFIGURE_DEPENDS rules*.c)
add_library(differential_parts STATIC
  batch.c data.c draw.c openings.c ${rules}  # random graphs
  bound.c oracle.c                           # what their answers may be
  library.c source.c cubins.c                # compiling and running
  search.c trial.c)
target_link_libraries(differential_parts PUBLIC frit_testing)

add_executable(differential main.c)
add_executable(test_harness test_harness.c)
foreach(name differential test_harness)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE differential_parts)
  frit_add_test(${name} ${name})
endforeach()

frit_add_test(gpu_differential differential --target ${FRIT_TEST_GPU})

# The test builds the host itself, for aarch64. This has it linted and held to the usual warnings.
add_library(differential_host OBJECT host/host.c)
target_link_libraries(differential_host PRIVATE frit_internal)
