# Writes OUTPUT, a C file that hides every name that the HEADERS declare: see Libraries.cmake.
# The references are weak, so that a program still links only the members that it uses.
set(names "")
foreach(header ${HEADERS})
  file(READ ${header} text)
  string(REGEX MATCHALL "GPUTIME_API[ \n][a-z][^(;#]*" declarations "${text}")
  list(TRANSFORM declarations REPLACE "^.*[ \n*]" "")
  list(APPEND names ${declarations})
endforeach()
list(JOIN names ", " declared)
list(JOIN names ", &" addresses)
file(WRITE ${OUTPUT} "extern __attribute__((weak, visibility(\"hidden\"))) char ${declared};\n"
                     "char *const gti_hiding[] = {&${addresses}};\n")
