find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(frit_python MODULE WITH_SOABI ${sources})
target_link_libraries(frit_python PRIVATE frit::static)
# Keep this copy of the library to itself, in case the process also loads libfrit.so.
target_link_options(frit_python PRIVATE LINKER:--exclude-libs,ALL)

# The build folder holds a whole package, whose Python files are links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/frit)
set_target_properties(frit_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/frit frit/*.py frit/py.typed)
foreach(module ${modules})
  get_filename_component(folder ${package}/${module} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/frit/${module} ${package}/${module} SYMBOLIC)
endforeach()

# PyTorch finds its backends by their entry points, as pyproject.toml gives them.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/frit-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: frit\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt
     "[torch_dynamo_backends]\nfrit = frit._torch.backend:compile_graph\n")
