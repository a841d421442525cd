#include "runner/measure/timing/peaks.h"

#include "runner/base/dtype.h"

namespace assay {

void RecordPeaks(const proto::Environment& device, const std::string& dtype,
                 const proto::Traits& traits, proto::Timing& timing) {
  const auto percent = [&](double amount, double peak) {
    return 100 * amount / (timing.median_ns() / 1e9) / peak;
  };
  if (device.peak_bytes_per_second() > 0)
    timing.set_percent_of_peak(percent(timing.bytes(), device.peak_bytes_per_second()));

  // TF32 has the significand of f16.
  const bool tf32 = dtype == "f32" && traits.input_bits() <= GetDType("f16").precision;
  const auto& peaks = device.peak_flops_per_second();
  const auto peak = peaks.find(tf32 ? "tf32" : dtype.substr(0, dtype.find('+')));
  if (peak != peaks.end() && timing.flops() > 0)
    timing.set_percent_of_peak_flops(percent(timing.flops(), peak->second));
}

}  // namespace assay
