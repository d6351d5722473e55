// The CUPTI functions that PyTorch links to and the stand-in CUPTI does not play. They succeed and
// do nothing. They are weak, so one that comes to be played takes its place.

#define DO_NOTHING(name) \
  extern "C" [[gnu::weak]] int name() { return 0; }

DO_NOTHING(cuptiActivityEnableCudaEventDeviceTimestamps)
DO_NOTHING(cuptiActivityEnableDriverApi)
DO_NOTHING(cuptiActivityEnableRuntimeApi)
DO_NOTHING(cuptiActivityPopExternalCorrelationId)
DO_NOTHING(cuptiActivityPushExternalCorrelationId)
DO_NOTHING(cuptiEnableDomain)

extern "C" [[gnu::weak]] int cuptiGetCallbackName(int /*domain*/, unsigned /*id*/,
                                                  const char** name) {
  *name = "unknown";
  return 0;
}
