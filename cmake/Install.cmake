# What `cmake --install` installs, CPack packs and the wheel holds. The target `installable` builds all of it.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(made ${PROJECT_BINARY_DIR}/installable)
set(share ${CMAKE_INSTALL_DATAROOTDIR})

# The program again, but with a toolkit.c that knows nothing of the build's toolkit, which may lie in the build folder.
add_executable(gh_installed bindings/cli/main.c runtime/compile/toolkit.c)
target_link_libraries(gh_installed PRIVATE gh_cli)
set_target_properties(gh_installed PROPERTIES
  OUTPUT_NAME gpuharness EXPORT_NAME gpuharness RUNTIME_OUTPUT_DIRECTORY ${made})
install(TARGETS gh_installed EXPORT gpuharnessTargets)

# Not in the loader's own folders, where they would take the place of NVIDIA's runtime. The program finds them in
# ../libexec/gpuharness, whatever a distribution calls that folder.
add_dependencies(gh_installed fronts)
get_target_property(fronts fronts MANUALLY_ADDED_DEPENDENCIES)
install(TARGETS gh_engine_shared ${fronts} DESTINATION ${CMAKE_INSTALL_BINDIR}/../libexec/gpuharness)

if(SKBUILD AND TARGET gh_python)
  add_dependencies(gh_installed gh_python)
  install(TARGETS gh_python DESTINATION ${SKBUILD_PLATLIB_DIR}/gpuharness)
endif()

write_basic_package_version_file(${made}/gpuharnessConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(EXPORT gpuharnessTargets NAMESPACE gpuharness:: DESTINATION ${share}/gpuharness/cmake)
install(FILES ${made}/gpuharnessConfigVersion.cmake DESTINATION ${share}/gpuharness/cmake)
install(DIRECTORY cmake/ctest/ DESTINATION ${share}/gpuharness/cmake)

file(GLOB writers CONFIGURE_DEPENDS cmake/command-line/*.lua)
add_custom_command(OUTPUT ${made}/gpuharness.1.gz ${made}/gpuharness.bash ${made}/_gpuharness ${made}/gpuharness.fish
  COMMAND gpuharness --device emu ${PROJECT_SOURCE_DIR}/cmake/command-line/write.lua $<TARGET_FILE:gpuharness>
  COMMAND gzip -9nf gpuharness.1
  WORKING_DIRECTORY ${made}
  DEPENDS gpuharness ${writers}
  COMMENT "Writing the manual page and the shells' completions" VERBATIM)
add_custom_target(installable ALL DEPENDS gh_installed ${made}/gpuharness.1.gz)
install(FILES ${made}/gpuharness.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/gpuharness.bash DESTINATION ${share}/bash-completion/completions RENAME gpuharness)
install(FILES ${made}/gpuharness.fish DESTINATION ${share}/fish/vendor_completions.d)
# Debian's zsh looks in vendor-completions below /usr, and every zsh in site-functions below other prefixes.
install(CODE "
  set(folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
    set(folder vendor-completions)
  endif()
  file(INSTALL [[${made}/_gpuharness]] DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${share}/zsh/\${folder}\")")

install(DIRECTORY bindings/lua/meta/ DESTINATION ${share}/gpuharness/luals)

file(GLOB examples CONFIGURE_DEPENDS scripts/scenarios/*)
foreach(example IN LISTS examples)
  cmake_path(GET example FILENAME name)
  file(REAL_PATH ${example} example) # one is a link to a test's fixture
  install(FILES ${example} DESTINATION ${share}/gpuharness/examples RENAME ${name})
  if(SKBUILD) # a wheel cannot hold the link below
    install(FILES ${example} DESTINATION ${CMAKE_INSTALL_DOCDIR}/scripts/scenarios RENAME ${name})
  endif()
endforeach()

install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
# The manual links to the examples by their place in the repository.
if(NOT SKBUILD)
  file(RELATIVE_PATH examples ${CMAKE_INSTALL_FULL_DOCDIR}/scripts ${CMAKE_INSTALL_FULL_DATAROOTDIR}/gpuharness/examples)
  file(CREATE_LINK ${examples} ${made}/scenarios SYMBOLIC)
  install(FILES ${made}/scenarios DESTINATION ${CMAKE_INSTALL_DOCDIR}/scripts)
endif()

gh_write_notices(${made}/copyright missing)
install(FILES ${made}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
set(CPACK_INSTALL_SCRIPTS ${made}/check-notices.cmake)
file(WRITE ${CPACK_INSTALL_SCRIPTS} "")
if(missing)
  file(WRITE ${CPACK_INSTALL_SCRIPTS} "message(FATAL_ERROR [[A package needs the licence of each work that is linked in. "
    "Configure with a file for each of: ${missing}]])")
endif()

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME gpuharness-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The gpuharness project" CACHE STRING "The Maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "test harness for GPU code")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"Runs CUDA programs, and Lua scenarios that launch CUDA, PTX or Triton kernels,
under guards: on an NVIDIA GPU, or on a built-in PTX emulator that also finds
races and uses of uninitialised values.
Kernels in CUDA C++ need NVRTC or nvcc.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
