# Finds Python, and under pip what makes a wheel the same on every machine.
if(NOT SKBUILD)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
  return()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# pip has put NVIDIA's packages on Python's path.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(*nvidia.__path__, sep=';')"
                OUTPUT_VARIABLE nvidia_folders OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
foreach(folder ${nvidia_folders})
  if(EXISTS ${folder}/cu13/include/crt/host_defines.h AND NOT CUDAToolkit_ROOT)
    set(CUDAToolkit_ROOT ${folder}/cu13)
  endif()
endforeach()

find_library(GPUTIME_JANSSON_LIBRARY libjansson.a)
