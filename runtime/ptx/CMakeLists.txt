# Only the demangler is taken from libsupc++, whose runtime exception lets a program of any licence link it.
gh_layer(gh_ptx gh_base -l:libsupc++.a)
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libsupc++.a OUTPUT_VARIABLE archive)
string(REGEX MATCH "/([0-9]+)/libsupc" archive "${archive}")
gh_notice(libstdc++ /usr/share/doc/libstdc++-${CMAKE_MATCH_1}-dev/copyright)
