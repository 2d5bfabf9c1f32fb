find_library(GH_CMOCKA cmocka)
# The system's Python goes first, since scripts/setup installs NumPy for that one.
find_program(GH_PYTHON python3 HINTS /usr/bin)

# Each folder with a CMakeLists.txt registers its own tests.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
