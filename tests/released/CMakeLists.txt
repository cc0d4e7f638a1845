# What was made with a release must work with today's build. 0.1/ holds that release's own headers,
# and reports that it saved; nothing in there ever changes.
include(../support/opencl.cmake)

# One program twice: as it was compiled then, and compiled again today.
foreach(program released_binary released_source)
  add_executable(${program} program.c)
  target_link_libraries(${program} PRIVATE gputime m)
  if(GPUTIME_HAVE_CUPTI)
    target_sources(${program} PRIVATE cuda.c)
    target_compile_definitions(${program} PRIVATE WITH_CUDA)
    target_link_libraries(${program} PRIVATE cuda_device)
  endif()
  if(TARGET opencl_device)
    target_sources(${program} PRIVATE opencl.c)
    target_compile_definitions(${program} PRIVATE WITH_OPENCL)
    target_link_libraries(${program} PRIVATE opencl_device)
  endif()
endforeach()
target_include_directories(released_binary BEFORE PRIVATE 0.1)
target_compile_definitions(released_binary PRIVATE WITH_RELEASED_HEADERS)

# released_test(NAME PROGRAM CLASS ...) takes the rest of gputime_test's arguments.
function(released_test name program class)
  gputime_test(released_${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/released_test.py
                                        $<TARGET_FILE:${program}> ${class} ${ARGN})
endfunction()

released_test(binary released_binary Host)
released_test(source released_source Host LABELS slow)
if(GPUTIME_HAVE_CUPTI)
  released_test(cuda released_binary Cuda LABELS slow
                ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_cuda>)
endif()
if(TARGET opencl_device)
  released_test(opencl released_binary OpenCL LABELS slow ENVIRONMENT ${OPENCL_ON_pocl})
endif()
if(TARGET gputime_command)
  released_test(reports released_binary Command LABELS slow)
endif()
