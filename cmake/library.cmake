# libfrit: one set of objects, linked as frit::static and as frit::frit (shared).

find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(PROTOBUF_C_INCLUDE_DIR protobuf-c/protobuf-c.h REQUIRED)
find_library(PROTOBUF_C_LIBRARY protobuf-c REQUIRED)
find_path(JANSSON_INCLUDE_DIR jansson.h REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)
set(frit_dependencies ${PROTOBUF_C_LIBRARY} ${JANSSON_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

# An installed frit names the OpenMP library that it was built for, whichever compiler links it.
if(FRIT_OPENMP)
  find_package(OpenMP COMPONENTS C)
endif()
if(FRIT_OPENMP AND OpenMP_C_FOUND)
  list(APPEND frit_dependencies $<BUILD_INTERFACE:OpenMP::OpenMP_C> ${OpenMP_C_LIBRARIES})
  list(JOIN OpenMP_C_LIBRARIES " " openmp_libraries)
endif()

# src/FLOOR/NAME.proto becomes a source file and the header "FLOOR/NAME.pb-c.h".
set(generated_folder ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_folder})
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/*.proto)
set(generated_sources)
foreach(schema ${schemas})
  string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${generated_folder}/${schema})
  add_custom_command(
    OUTPUT ${stem}.c ${stem}.h
    COMMAND ${PROTOC_C} --c_out=${generated_folder} ${schema}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src
    DEPENDS ${PROJECT_SOURCE_DIR}/src/${schema}
    VERBATIM)
  set_source_files_properties(${stem}.c PROPERTIES COMPILE_OPTIONS -w)
  list(APPEND generated_sources ${stem}.c)
endforeach()

# What exports, code for GPUs and reports are made of becomes the strings of "base/embedded.h".
file(GLOB embedded CONFIGURE_DEPENDS src/export/templates/*.in src/export/*.def src/runtime/*.def
     src/backend/dialects/*.in src/report/*.in)
add_custom_command(
  OUTPUT ${generated_folder}/embedded.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${generated_folder}/embedded.c "-DFILES=${embedded}"
          -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  DEPENDS ${embedded} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  VERBATIM)
list(APPEND generated_sources ${generated_folder}/embedded.c)
add_custom_target(frit_generated DEPENDS ${generated_sources})

# What it takes to include frit's internal headers.
add_library(frit_internal INTERFACE)
target_include_directories(frit_internal INTERFACE include src)
target_include_directories(frit_internal SYSTEM INTERFACE ${generated_folder} ${XXHASH_INCLUDE_DIR}
                           ${PROTOBUF_C_INCLUDE_DIR} ${JANSSON_INCLUDE_DIR})
target_link_libraries(frit_internal INTERFACE ${frit_dependencies})
target_compile_definitions(frit_internal INTERFACE FRIT_VERSION="${PROJECT_VERSION}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
add_library(frit_objects OBJECT ${sources} ${generated_sources})
add_dependencies(frit_objects frit_generated)
target_link_libraries(frit_objects PRIVATE frit_internal)
# Under -Og, GCC cannot inline all that xxHash tells it to.
target_compile_definitions(frit_objects PRIVATE $<$<CONFIG:Debug>:XXH_NO_INLINE_HINTS=1>)

add_library(frit_static STATIC $<TARGET_OBJECTS:frit_objects>)
add_library(frit_shared SHARED $<TARGET_OBJECTS:frit_objects>)
foreach(library frit_static frit_shared)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${frit_dependencies})
endforeach()
set_target_properties(frit_static PROPERTIES OUTPUT_NAME frit EXPORT_NAME static)
set_target_properties(frit_shared PROPERTIES OUTPUT_NAME frit EXPORT_NAME frit
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(frit_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
add_library(frit::static ALIAS frit_static)
add_library(frit::frit ALIAS frit_shared)
