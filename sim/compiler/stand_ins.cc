#include "sim/compiler/stand_ins.h"

#include <fstream>
#include <regex>
#include <utility>

namespace assay::sim {
namespace {

namespace fs = std::filesystem;

// The end of a path, as an #include names a header of the toolkit. Projects have files such as
// cuda_utils.h and cuda/common.cuh of their own, so the names are spelt out.
constexpr const char* kToolkitHeader =
    R"((?:^|/)((?:thrust|cooperative_groups|nvtx3|crt)/[\w/]+\.h(?:pp)?|cub/[\w/]+\.cuh|)"
    R"(cuda/(?:std/)?[a-z_0-9]+|nv/target|(?:)"
    R"(cuda_(?:runtime_api|profiler_api|device_runtime_api|fp4|fp6|pipeline|pipeline_primitives|)"
    R"(awbarrier|occupancy|texture_types|surface_types)|cudaTypedefs|cudaProfiler|cuComplex|)"
    R"(cublas(?:_v2|_api|Lt|Xt)?|cudnn(?:_version|_backend|_graph|_ops|_cnn|_adv)?|cufft(?:Xt)?|)"
    R"(curand(?:_kernel|_philox4x32_x|_uniform|_normal)?|cusolver(?:Dn|Sp|_common)|cusparse(?:Lt|_v2)?|)"
    R"(nccl|nvml|nvrtc|nvToolsExt(?:Cuda|CudaRt)?|builtin_types|driver_(?:types|functions)|)"
    R"(library_types|vector_(?:types|functions)|host_(?:defines|config)|math_functions|)"
    R"(device_(?:launch_parameters|functions|types|atomic_functions)|sm_\d+_\w+)\.h)$)";

std::string TextOf(const std::string& name, const fs::path& own) {
  const auto include = [&](const char* header) {
    return "#include \"" + (own / header).string() + "\"\n";
  };
  if (name.starts_with("cub/") || name == "cuda/functional") return include("cub/cub.cuh");
  if (name.starts_with("cooperative_groups/")) return include("cooperative_groups.h");
  if (name == "cuda_fp4.h" || name == "cuda_fp6.h") return include("cuda_fp8.h");
  if (name.starts_with("cublas") || name.starts_with("nccl")) return include("cuda_bf16.h");
  if (!name.starts_with("cuda/std/")) return include("cuda_runtime.h");
  // libcu++ offers parts of the standard library under another name.
  const std::string standard = "<" + fs::path(name).filename().string() + ">";
  return "#if __has_include(" + standard + ")\n#include " + standard + "\n#endif\n" +
         "namespace cuda { namespace std { using namespace ::std; } }\n";
}

}  // namespace

StandIns::StandIns(const fs::path& folder, fs::path own)
    : folder_(fs::absolute(folder)), own_(std::move(own)) {
  fs::create_directories(folder_);
}

std::vector<std::string> StandIns::IncludeFlags() const {
  return {"-I" + own_.string(), "-I" + folder_.string()};
}

bool StandIns::Add(const std::string& path) const {
  static const std::regex kPattern(kToolkitHeader);
  std::smatch parts;
  if (!std::regex_search(path, parts, kPattern)) return false;
  const std::string name = parts.str(1);
  if (fs::exists(own_ / name) || fs::exists(folder_ / name)) return false;
  fs::create_directories((folder_ / name).parent_path());
  std::ofstream file(folder_ / name);
  file.exceptions(std::ios::failbit);
  file << TextOf(name, own_) << std::flush;
  return true;
}

bool StandIns::Add(const std::vector<std::string_view>& files, const std::string& errors) const {
  static const std::regex kMissing(R"(error: (?:(\S+): No such file|'(\S+)' file not found))");
  std::smatch parts;
  bool added = std::regex_search(errors, parts, kMissing) && Add(parts.str(1) + parts.str(2));
  for (const std::string_view file : files) added = Add(std::string(file)) || added;
  return added;
}

}  // namespace assay::sim
