# Runs while installing, for what depends on the final prefix or on the built programs.
# Install.cmake sets its variables.

foreach(folder sbin_folder man_folder bash_folder zsh_folder)
  get_filename_component(${folder} "${${folder}}" ABSOLUTE BASE_DIR "${CMAKE_INSTALL_PREFIX}/")
endforeach()

# Not in the build folder, where files of root's would be in its owner's way.
execute_process(COMMAND mktemp -d OUTPUT_VARIABLE made OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)

set(weftd "${sbin_folder}/weftd")
configure_file("${packaging}/weftd.service.in" "${made}/weftd.service" @ONLY)
file(INSTALL "${made}/weftd.service" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/systemd/system")

find_program(python python3 PATHS /usr/bin)
if(python)
  execute_process(COMMAND "${python}" -B -m manuals "${made}" ${programs}
                  WORKING_DIRECTORY "${packaging}" COMMAND_ERROR_IS_FATAL ANY)
  foreach(kind man bash zsh)
    file(INSTALL "${made}/${kind}/" DESTINATION "${${kind}_folder}")
  endforeach()
else()
  message(WARNING "There is no python3, so the man pages and shell completion are left out.")
endif()

file(REMOVE_RECURSE "${made}")
