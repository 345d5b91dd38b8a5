file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(frit_command ${sources})
target_link_libraries(frit_command PRIVATE frit::static ${JANSSON_LIBRARY})
target_include_directories(frit_command SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
set_target_properties(frit_command PROPERTIES OUTPUT_NAME frit
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
