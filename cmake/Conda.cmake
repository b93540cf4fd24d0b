# A toolchain file: build with the compiler and the libraries of the conda environment that
# WEFT_CONDA names, and with none of this system's.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WEFT_CONDA)
set(triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_CXX_COMPILER ${WEFT_CONDA}/bin/${triple}-g++)
set(CMAKE_CXX_FLAGS_INIT "-isystem ${WEFT_CONDA}/include")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-pthread -Wl,--as-needed,-z,relro,-z,now")

set(CMAKE_FIND_ROOT_PATH ${WEFT_CONDA})
set(CMAKE_PREFIX_PATH ${WEFT_CONDA})
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(PKG_CONFIG_EXECUTABLE ${WEFT_CONDA}/bin/pkg-config)
