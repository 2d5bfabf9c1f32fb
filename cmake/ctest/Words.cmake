# Adds `text` to the code in `variable` as one bracket argument, whatever it holds.
function(_gpuharness_append_word variable text)
  set(level "")
  while("${text}]" MATCHES "]${level}]")
    string(APPEND level "=")
  endwhile()
  # CMake drops a newline that follows the opening bracket.
  string(REGEX MATCH "^\r?\n" dropped "${text}")
  set(${variable} "${${variable}} [${level}[${dropped}${text}]${level}]" PARENT_SCOPE)
endfunction()
