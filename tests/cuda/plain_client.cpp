// The least that an injected CUPTI client can do. It tests the stand-in, and is the baseline for
// sprof's cost. It prints its totals at exit.
//
// CLIENT_MISTAKE names one mistake to make. CLIENT_WALKER is a libcupti to walk the buffers with.
// CLIENT_SAMPLES turns PC sampling on.

#include <cupti.h>
#include <cupti_pcsampling.h>
#include <dlfcn.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

constexpr size_t kBufferBytes = 1 << 20;
constexpr size_t kMostReasons = 128;
constexpr size_t kPcs = 4;

struct PcBuffer {
  std::array<std::array<CUpti_PCSamplingStallReason, kMostReasons>, kPcs> reasons{};
  std::array<CUpti_PCSamplingPCData, kPcs> pcs{};
  CUpti_PCSamplingData data{};

  void reset() {
    for (size_t i = 0; i < kPcs; ++i) {
      pcs[i].stallReason = reasons[i].data();
      pcs[i].stallReasonCount = kMostReasons;
    }
    data.size = sizeof(data);
    data.collectNumPcs = kPcs;
    data.pPcData = pcs.data();
  }
};

std::string_view mistake;
auto* next_record = &cuptiActivityGetNextRecord;
CUcontext sampled = nullptr;
PcBuffer configured;
PcBuffer polled;
uint64_t launches = 0, other_callbacks = 0, records = 0, record_ns = 0, samples = 0;

void give_buffer(uint8_t** bytes, size_t* size, size_t* most_records) {
  static auto* const only = new uint8_t[kBufferBytes];
  *size = kBufferBytes - 1;
  *most_records = 0;
  *bytes = mistake == "decline"     ? nullptr
           : mistake == "misalign"  ? only + 1
           : mistake == "give_held" ? only
                                    : new uint8_t[kBufferBytes];
  if (mistake == "dirty_buffer") (*bytes)[kBufferBytes / 2] = 1;
}

template <typename Record>
void count(const CUpti_Activity* record) {
  ++records;
  record_ns += reinterpret_cast<const Record*>(record)->end;
  record_ns -= reinterpret_cast<const Record*>(record)->start;
}

void take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* bytes, size_t /*size*/,
                 size_t valid) {
  for (CUpti_Activity* record = nullptr; next_record(bytes, valid, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) count<CUpti_ActivityKernel9>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) count<CUpti_ActivityMemcpy5>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) count<CUpti_ActivityMemcpyPtoP4>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) count<CUpti_ActivityMemset4>(record);
  }
  if (mistake.empty()) delete[] bytes;
}

void enable_kinds() {
  cuptiActivityEnable(mistake == "serializing_kind" ? CUPTI_ACTIVITY_KIND_KERNEL
                                                    : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (mistake == "kernels_alone") return;
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
}

void list_reasons() {
  size_t reason_count = 0;
  CUpti_PCSamplingGetNumStallReasonsParams counting{CUpti_PCSamplingGetNumStallReasonsParamsSize,
                                                    nullptr, sampled, &reason_count};
  cuptiPCSamplingGetNumStallReasons(&counting);
  std::vector<uint32_t> indexes(reason_count);
  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> text(reason_count);
  std::vector<char*> names(reason_count);
  for (size_t i = 0; i < reason_count; ++i) names[i] = text[i].data();
  CUpti_PCSamplingGetStallReasonsParams listing{CUpti_PCSamplingGetStallReasonsParamsSize,
                                                nullptr,
                                                sampled,
                                                reason_count,
                                                indexes.data(),
                                                names.data()};
  cuptiPCSamplingGetStallReasons(&listing);
}

void start_sampling(CUcontext context) {
  sampled = context;
  CUpti_PCSamplingEnableParams enabling{CUpti_PCSamplingEnableParamsSize, nullptr, context};
  if (mistake == "wrong_size") enabling.size -= sizeof(CUcontext);
  if (mistake != "no_enable") cuptiPCSamplingEnable(&enabling);
  if (mistake != "no_reasons") list_reasons();
  configured.reset();
  std::array<CUpti_PCSamplingConfigurationInfo, 2> attributes{};
  attributes[0].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER;
  attributes[0].attributeData.samplingDataBufferData.samplingDataBuffer = &configured.data;
  attributes[1].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD;
  attributes[1].attributeData.samplingPeriodData.samplingPeriod =
      mistake == "period_in_cycles" ? 4096 : 12;
  CUpti_PCSamplingConfigurationInfoParams setting{CUpti_PCSamplingConfigurationInfoParamsSize,
                                                  nullptr, context, attributes.size(),
                                                  attributes.data()};
  cuptiPCSamplingSetConfigurationAttribute(&setting);
  if (mistake == "configure_twice") cuptiPCSamplingSetConfigurationAttribute(&setting);
  enable_kinds();
}

void stop_sampling() {
  PcBuffer& buffer = mistake == "one_buffer" ? configured : polled;
  CUpti_PCSamplingGetDataParams getting{CUpti_PCSamplingGetDataParamsSize, nullptr, sampled,
                                        &buffer.data};
  buffer.reset();
  while (cuptiPCSamplingGetData(&getting) == CUPTI_SUCCESS) {
    samples += buffer.data.totalSamples;
    if (buffer.data.remainingNumPcs == 0) break;
    if (mistake != "stale_counts") buffer.reset();
  }
  if (mistake == "early_flush") cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  CUpti_PCSamplingDisableParams disabling{CUpti_PCSamplingDisableParamsSize, nullptr, sampled};
  cuptiPCSamplingDisable(&disabling);
  samples += configured.data.totalSamples;
}

void on_callback(void* /*user_data*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                 const void* data) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) {
    launches += static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_ENTER;
    if (mistake == "switch_context") cuCtxSetCurrent(nullptr);
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    if (std::getenv("CLIENT_SAMPLES")) {
      start_sampling(static_cast<const CUpti_ResourceData*>(data)->context);
    }
  } else {
    ++other_callbacks;
  }
}

void finish() {
  if (sampled != nullptr) stop_sampling();
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::printf("client: %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", launches,
              other_callbacks, records, record_ns, samples);
}

}  // namespace

extern "C" int InitializeInjection() {
  if (const char* name = std::getenv("CLIENT_MISTAKE")) mistake = name;
  if (const char* path = std::getenv("CLIENT_WALKER")) {
    void* library = ::dlopen(path, RTLD_NOW);
    if (library == nullptr) std::abort();
    next_record =
        reinterpret_cast<decltype(next_record)>(::dlsym(library, "cuptiActivityGetNextRecord"));
  }
  CUdevice device = 0;
  if (mistake == "cuda_call") cuDeviceGet(&device, 0);
  CUpti_SubscriberHandle subscriber = nullptr;
  if (mistake != "no_subscribe") cuptiSubscribe(&subscriber, on_callback, nullptr);
  uint8_t on = 1;
  size_t size = mistake == "attribute_size" ? sizeof(size_t) : sizeof(on);
  if (mistake == "dirty_buffer" || mistake == "attribute_size") {
    cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &on);
  }
  if (mistake == "early_enable") enable_kinds();
  cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
  if (mistake == "late_attribute") {
    cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &size, &on);
  }
  cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                      CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  enable_kinds();
  std::atexit(finish);
  return 1;
}
