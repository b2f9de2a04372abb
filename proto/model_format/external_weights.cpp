#include "proto/model_format/external_weights.h"

#include <charconv>

#include "proto/base/files.h"
#include "proto/tensor/model_checks.h"

namespace npud::onnx {
namespace {

namespace fs = std::filesystem;

std::span<const std::byte> PartOfFile(const Tensor& tensor, const fs::path& folder, Mapping& file) {
  std::map<std::string, std::string> entries;
  for (const Entry& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  const fs::path location = fs::path(entries["location"]).lexically_normal();
  if (location.empty() || location.is_absolute() || *location.begin() == "..") {
    throw Error(Code::kModelUnusable,
                R"(tensor "{}" lies in "{}", which is not within the model's folder)",
                Printable(tensor.name()), Printable(entries["location"]));
  }
  file = MapFile(folder / location);
  const auto number = [&](const char* key, uint64_t otherwise) {
    const std::string& text = entries[key];
    const bool bad =
        !text.empty() &&
        std::from_chars(text.data(), text.data() + text.size(), otherwise).ec != std::errc();
    return bad ? UINT64_MAX : otherwise;
  };
  const uint64_t size = file.bytes().size();
  const uint64_t offset = number("offset", 0);
  const uint64_t length = number("length", size - offset);
  if (offset > size || length > size - offset) {
    throw Error(Code::kModelMalformed, "tensor \"{}\" reaches past the end of {}",
                Printable(tensor.name()), Printable(location.native()));
  }
  return file.bytes().subspan(offset, length);
}

}  // namespace

bool InlineWeights(Model& model, const fs::path& folder) {
  int64_t total = 1;
  bool any = false;
  ForEachTensor(model, [&](Tensor& tensor) {
    if (!IsExternal(tensor)) return;
    any = true;
    Mapping file;
    const std::span<const std::byte> bytes = PartOfFile(tensor, folder, file);
    CheckModelSize(total += std::ssize(bytes));
    tensor.set_raw_data(bytes.data(), bytes.size());
    tensor.clear_external_data();
    tensor.clear_data_location();
  });
  return any;
}

}  // namespace npud::onnx
