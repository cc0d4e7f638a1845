# The target opencl_device, where a loader can be linked. Tests and benchmarks both include this.
find_library(OPENCL_LIBRARY OpenCL)
find_library(OCLGRIND_ICD oclgrind-rt-icd PATH_SUFFIXES oclgrind)

if(GPUTIME_HAVE_OPENCL AND OPENCL_LIBRARY AND NOT TARGET opencl_device)
  add_library(opencl_device STATIC ${CMAKE_CURRENT_LIST_DIR}/opencl_device.c)
  target_include_directories(opencl_device PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(opencl_device PUBLIC gputime_vendor_headers ${OPENCL_LIBRARY})
endif()

# test_layer(NAME SOURCE) builds bin/libNAME.so, a layer for the OpenCL loader.
function(test_layer name source)
  if(NOT TARGET ${name})
    add_library(${name} MODULE ${source} ${PROJECT_SOURCE_DIR}/tests/support/layer_entry.c
                               ${PROJECT_SOURCE_DIR}/src/backends/opencl/layer/info.c)
    target_link_libraries(${name} PRIVATE gputime_vendor_headers ${CMAKE_DL_LIBS})
    set_target_properties(${name} PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  endif()
endfunction()

# The environment that picks each driver. PoCL gets two devices. A driver that is not installed
# leaves the loader with no platform, which is a skip.
set(OPENCL_ON_pocl OCL_ICD_VENDORS=pocl.icd "POCL_DEVICES=pthread pthread")
set(OPENCL_ON_oclgrind OCL_ICD_VENDORS=${OCLGRIND_ICD})
set(OPENCL_ON_gpu GPUTIME_TEST_OPENCL=gpu)
