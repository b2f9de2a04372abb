#include "proto/model_format/packed_file.h"

#include <google/protobuf/wire_format_lite.h>

#include <boost/algorithm/hex.hpp>

#include "proto/base/error.h"
#include "proto/model_format/onnx.pb.h"

namespace npud::onnx {
namespace {

constexpr size_t kLengthDigits = 12;

}  // namespace

std::string LengthEntry(size_t length) {
  const std::string digits = std::to_string(length);
  Model start;
  Entry& entry = *start.add_metadata_props();
  entry.set_key(std::string(kLengthKey));
  entry.set_value(std::string(kLengthDigits - digits.size(), '0') + digits);
  return start.SerializeAsString();
}

std::optional<uint64_t> PackedLength(const std::byte* start) {
  const std::string entry = LengthEntry(0);
  uint64_t length = 0;
  for (size_t i = 0; i < entry.size(); ++i) {
    const auto byte = static_cast<char>(start[i]);
    const bool in_digits = i >= entry.size() - kLengthDigits;
    if (in_digits ? byte < '0' || byte > '9' : byte != entry[i]) return {};
    if (in_digits) length = length * 10 + static_cast<uint64_t>(byte - '0');
  }
  return length;
}

std::string PrivateData(std::span<const std::byte> file) try {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream fields(reinterpret_cast<const uint8_t*>(file.data()),
                                                static_cast<int>(file.size()));
  for (uint32_t tag = 0; (tag = fields.ReadTag()) != 0;) {
    Entry entry;
    const bool is_entry =
        tag == Wire::MakeTag(Model::kMetadataPropsFieldNumber, Wire::WIRETYPE_LENGTH_DELIMITED);
    if (!(is_entry ? Wire::ReadMessage(&fields, &entry) : Wire::SkipField(&fields, tag))) break;
    if (entry.key() == kPrivateKey) return boost::algorithm::unhex(entry.value());
  }
  return {};
} catch (const boost::algorithm::hex_decode_error&) {
  throw Error(Code::kModelMalformed, "the model's private data are damaged; pack it again");
}

std::string EncodePrivateData(std::string_view data) {
  return boost::algorithm::hex_lower(std::string(data));
}

}  // namespace npud::onnx
