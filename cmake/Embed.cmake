# weft_embed(TARGET FILE...)
#
# Compiles text files into the target: map.css becomes the std::string_view weft::embedded::map_css.
# It is done while configuring, so that linters find the source without a build.
function(weft_embed target)
  set(source "#include <string_view>\n\nnamespace weft::embedded {\n")
  foreach(file ${ARGN})
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(READ ${file} text)
    string(APPEND source "extern const std::string_view ${name} = R\"embedded(${text})embedded\";\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  set(output ${PROJECT_BINARY_DIR}/${target}_embedded.cpp)
  file(WRITE ${output}.new "${source}}\n")
  file(COPY_FILE ${output}.new ${output} ONLY_IF_DIFFERENT)
  target_sources(${target} PRIVATE ${output})
endfunction()
