find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt 8.1 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

# Only Boost's headers are used, and some distributions ship them without a CMake package.
find_path(BOOST_INCLUDE_DIR boost/beast.hpp REQUIRED)
add_library(Boost::headers INTERFACE IMPORTED)
target_include_directories(Boost::headers INTERFACE ${BOOST_INCLUDE_DIR})

find_package(PkgConfig REQUIRED)
foreach(library archive ibumad ibmad ibverbs rdmacm)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET lib${library})
endforeach()
pkg_check_modules(netlink REQUIRED IMPORTED_TARGET libnl-route-3.0)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3>=3.26)
pkg_check_modules(nettle REQUIRED IMPORTED_TARGET nettle)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)

# Weft uses little of libarchive, whose shared library would bring OpenSSL, libxml2 and ICU along.
if(WEFT_PORTABLE)
  list(TRANSFORM archive_LINK_LIBRARIES REPLACE "[.]so$" ".a")
  find_library(ICONV_LIBRARY iconv REQUIRED)
  set_target_properties(PkgConfig::archive PROPERTIES INTERFACE_LINK_LIBRARIES
                        "-Wl,--gc-sections;${archive_LINK_LIBRARIES};${ICONV_LIBRARY};PkgConfig::zlib")
endif()
