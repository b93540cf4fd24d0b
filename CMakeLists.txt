cmake_minimum_required(VERSION 3.24)
project(weft VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "InfiniBand subnet manager and fabric toolkit")

option(WEFT_TESTS "Build the tests" ON)
option(WEFT_PORTABLE "Link for the portable archive; the portable preset sets the rest" OFF)
option(WEFT_FUZZERS "Build the fuzzers; the fuzz preset sets the flags that they need" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Designated initializers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers
                    -fno-semantic-interposition)
# Clang blames callers of std::stable_sort for a deprecated call inside libstdc++ 12.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# In a unity build, a source that is being worked on compiles by itself, and not with its whole room.
if(WEFT_EDITED)
  set_source_files_properties(${WEFT_EDITED} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Rooms.cmake)

# The architecture: a room may include only the rooms that it USES, and those that they use.
weft_room(base LIBRARIES fmt::fmt)
target_include_directories(weft_base SYSTEM PRIVATE ${UTF8CPP_INCLUDE_DIR})
weft_room(ib USES base LIBRARIES nlohmann_json::nlohmann_json)
weft_room(mad USES ib LIBRARIES PkgConfig::ibumad PkgConfig::ibmad Threads::Threads)
weft_room(fabric USES ib)
weft_room(fabric/formats USES fabric)
weft_room(fabric/compare USES fabric/formats)
weft_room(config USES ib LIBRARIES tomlplusplus::tomlplusplus)
weft_room(partitions USES config fabric)
weft_room(discovery USES mad fabric LIBRARIES Boost::headers)
weft_room(routing USES fabric LIBRARIES Boost::headers Threads::Threads)
weft_room(verify USES fabric LIBRARIES Boost::headers)
weft_room(control USES ib)
weft_room(cluster USES fabric)
weft_room(host USES mad LIBRARIES PkgConfig::ibverbs PkgConfig::netlink)
weft_room(health USES config control discovery fabric/formats host partitions verify)
weft_room(history USES control discovery LIBRARIES PkgConfig::sqlite PkgConfig::zlib)
weft_room(sm/plan USES config fabric/formats partitions routing verify)
weft_room(sm/sa USES mad fabric config)
weft_room(sm/peers USES mad config LIBRARIES PkgConfig::nettle PkgConfig::zlib)
weft_room(sm/view USES sm/plan sm/sa)
weft_room(sm/manager USES discovery sm/peers sm/plan sm/sa sm/view)
weft_room(sm/watch USES sm/manager health)
weft_room(sm/daemon PROGRAM weftd USES cluster sm/watch control health history
          LIBRARIES Boost::headers spdlog::spdlog CLI11::CLI11 PkgConfig::zlib)
weft_room(tools/cli USES cluster config control discovery fabric/formats host LIBRARIES CLI11::CLI11)
weft_room(tools PROGRAM weft USES tools/cli)
weft_room(tools/diagnosis COMPILED_IN weft_tools USES fabric/compare health tools/cli)
weft_room(tools/past COMPILED_IN weft_tools USES history tools/cli)
weft_room(tools/probe COMPILED_IN weft_tools USES health tools/cli)
target_compile_definitions(weft_tools_cli PUBLIC WEFT_VERSION="${PROJECT_VERSION}")

# The folders of weft's commands. Each may also use tools/cli.
weft_command(config USES partitions)
weft_command(counters USES tools/diagnosis tools/past tools/probe)
weft_command(daemon USES tools/diagnosis tools/past)
weft_command(devices)
weft_command(diff USES fabric/compare tools/diagnosis)
weft_command(doctor USES fabric/compare tools/diagnosis tools/past LIBRARIES PkgConfig::archive)
weft_command(ipoib)
weft_command(lab)
weft_command(list)
weft_command(perf USES tools/probe LIBRARIES PkgConfig::rdmacm PkgConfig::nettle)
weft_command(ping USES tools/probe)
weft_command(port USES tools/diagnosis tools/probe)
weft_command(reach USES tools/diagnosis tools/probe)
weft_command(route USES routing verify)
weft_command(srp)
weft_command(topology USES tools/diagnosis tools/past)
weft_command(trace USES tools/diagnosis tools/probe)

file(GLOB map_page CONFIGURE_DEPENDS tools/topology/page/*)
weft_embed(weft_tools ${map_page})

# The lab runs a switchless cluster on the strict simulator, so it is built without the tests too.
add_subdirectory(tests/sim)

include(cmake/Install.cmake)

if(WEFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(WEFT_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
