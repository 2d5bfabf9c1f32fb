# Only the demangler is taken from libsupc++, whose runtime exception lets a program of any licence link it.
gh_layer(gh_compile gh_base -l:libsupc++.a)
