# Test-only stand-ins for the CUDA driver and CUPTI, and the helpers that drive either those or the
# real ones. A test links cuda_device, and gets the stand-ins by running with
#   ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_cuda>
if(NOT GPUTIME_HAVE_CUPTI)
  return()
endif()

add_library(standin_cuda SHARED calls.c capture.c contexts.c engine.c graphs.c kernels.c launches.c
                                memory.c modules.c nodes.c streams.c user_objects.c)
add_library(standin_cupti SHARED cupti_activity.c cupti_callbacks.c)
add_library(standin_cupti_12 SHARED cupti_activity.c cupti_callbacks.c)
target_compile_definitions(standin_cupti_12 PRIVATE OF_CUDA_12)
set_target_properties(standin_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(standin_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
set_target_properties(standin_cupti_12 PROPERTIES OUTPUT_NAME cupti PREFIX lib SUFFIX .so.12)
target_link_libraries(standin_cupti PRIVATE standin_cuda)
target_link_libraries(standin_cupti_12 PRIVATE standin_cuda)
foreach(library standin_cuda standin_cupti standin_cupti_12)
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
  target_link_libraries(${library} PRIVATE gputime_internals Threads::Threads ${CMAKE_DL_LIBS})
  # GCC 12's LeakSanitizer crashes on thread-local storage that is allocated late.
  target_compile_options(${library} PRIVATE -ftls-model=initial-exec)
  target_link_options(${library} PRIVATE LINKER:-z,nodelete)
endforeach()

add_library(cuda_device STATIC ../support/cuda_device.c)
target_include_directories(cuda_device PUBLIC ..)
target_link_libraries(cuda_device PUBLIC gputime_vendor_headers Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(cuda_device standin_cuda standin_cupti standin_cupti_12)
