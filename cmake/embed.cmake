# A script that writes OUTPUT: a C file with each of the FILES as a string. That of main.c.in or of
# crew.def is frit_text_of_main_c or frit_text_of_crew.
set(source "")
foreach(path ${FILES})
  get_filename_component(name ${path} NAME_WLE)
  string(MAKE_C_IDENTIFIER ${name} name)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  string(APPEND source "const char frit_text_of_${name}[] = {${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${source}")
