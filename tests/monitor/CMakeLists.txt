if(NOT TARGET gputime_command OR GPUTIME_SANITIZE)
  return()
endif()

add_executable(monitor_service service.c)
target_link_libraries(monitor_service PRIVATE gputime)
gputime_test(prometheus COMMAND env PYTHONPATH=${PROJECT_SOURCE_DIR}
                                python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/prometheus_test.py
                                $<TARGET_FILE:gputime_command> LABELS slow full)
