gputime_sources(api.c interface.c)
if(GPUTIME_HAVE_OPENCL)
  gputime_sources(busy.c clock.c device.c event.c loader.c probe.c queue.c release.c rig.c slots.c
                  span.c trust.c layer/choose_loader.c layer/command_buffers.c layer/enqueues.c
                  layer/kernel_names.c layer/layer.c layer/receipt.c layer/watch.c)
  target_sources(gputime_inject PRIVATE layer/info.c layer/module.c)
endif()
