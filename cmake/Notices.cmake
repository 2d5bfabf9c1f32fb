# The notices of the works that are linked in. Their texts come from the packages that the build takes them from.

# gh_notice(NAME [PATTERN...]): the program holds code from the package NAME. Its licence is the first file that is
# found: -DGPUHARNESS_LICENCE_<NAME>, a PATTERN's match, or the one that Debian has for the package.
function(gh_notice name)
  set(found "")
  foreach(pattern ${GPUHARNESS_LICENCE_${name}} ${ARGN} /usr/share/doc/${name}/copyright)
    file(GLOB matches LIST_DIRECTORIES false ${pattern})
    list(APPEND found ${matches})
  endforeach()
  list(POP_FRONT found first)
  set_property(GLOBAL APPEND PROPERTY GH_NOTICES ${name})
  set_property(GLOBAL PROPERTY GH_NOTICE_${name} "${first}")
endfunction()

function(gh_append_section variable title text)
  string(REPEAT = 80 rule)
  set(${variable} "${${variable}}\n${rule}\n${title}\n${rule}\n\n${text}" PARENT_SCOPE)
endfunction()

# Sets `missing_variable` to the options that would supply the texts that were not found.
function(gh_write_notices path missing_variable)
  get_property(names GLOBAL PROPERTY GH_NOTICES)
  list(SORT names)
  set(notices "gpuharness contains code from the packages below. Each notice covers that package's code alone.\n")
  set(missing "")
  foreach(name IN LISTS names)
    get_property(file GLOBAL PROPERTY GH_NOTICE_${name})
    if(file)
      file(READ ${file} text)
    else()
      set(text "Its licence was not found on the machine that built this copy.\n")
      string(APPEND missing " -DGPUHARNESS_LICENCE_${name}")
    endif()
    gh_append_section(notices ${name} "${text}")
  endforeach()

  # Debian's notices only point to the best-known licences, which a tarball's reader may not have.
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z]+(-[0-9]+(\\.[0-9]+)?)?" common "${notices}")
  list(REMOVE_DUPLICATES common)
  foreach(file IN LISTS common)
    if(EXISTS ${file})
      file(READ ${file} text)
      gh_append_section(notices ${file} "${text}")
    endif()
  endforeach()
  file(WRITE ${path} "${notices}")
  set(${missing_variable} "${missing}" PARENT_SCOPE)
endfunction()
