#include "client/npuctl/data_files.h"

#include <libexif/exif-data.h>
#include <stb_image.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <format>
#include <sstream>

#include "proto/base/error.h"
#include "proto/base/files.h"

namespace npud::npuctl {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

constexpr std::array<std::pair<std::string_view, DataType>, 14> kNpyTypes = {{
    {"f2", DataType::kFloat16},
    {"f4", DataType::kFloat32},
    {"f8", DataType::kFloat64},
    {"i1", DataType::kInt8},
    {"i2", DataType::kInt16},
    {"i4", DataType::kInt32},
    {"i8", DataType::kInt64},
    {"u1", DataType::kUint8},
    {"u2", DataType::kUint16},
    {"u4", DataType::kUint32},
    {"u8", DataType::kUint64},
    {"b1", DataType::kBool},
    {"c8", DataType::kComplex64},
    {"c16", DataType::kComplex128},
}};

// Returns the elements of a strided array in row-major order. `steps` are in bytes.
std::string Gather(const char* first, const Shape& shape, const Shape& steps,
                   size_t element_bytes) {
  const size_t count = ByteSize(DataType::kUint8, shape).value();
  std::string bytes(count * element_bytes, '\0');
  Shape index(shape.size());
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(&bytes[i * element_bytes], first, element_bytes);
    for (size_t axis = shape.size(); axis-- > 0; index[axis] = 0) {
      if (++index[axis] < shape[axis]) {
        first += steps[axis];
        break;
      }
      first -= (shape[axis] - 1) * steps[axis];
    }
  }
  return bytes;
}

// Returns the text between `before` and the next `after` in a .npy header.
std::string Field(std::string_view header, std::string_view before, char after) {
  const size_t start = header.find(before);
  if (start == std::string_view::npos)
    throw Error(Code::kInvalidArgument, "it holds no plain array");
  header.remove_prefix(start + before.size());
  return std::string(header.substr(0, header.find(after)));
}

Data ReadNpy(std::string_view file) {
  const size_t length_bytes = file.substr(kNpyMagic.size()).starts_with('\1') ? 2 : 4;
  const size_t header_at = kNpyMagic.size() + 2 + length_bytes;
  uint32_t length = 0;
  if (file.size() >= header_at) std::memcpy(&length, &file[header_at - length_bytes], length_bytes);
  if (file.size() < header_at + length) throw Error(Code::kInvalidArgument, "it is truncated");
  const std::string_view header = file.substr(header_at, length);

  const std::string code = Field(header, "'descr': '", '\'');
  const auto* type = std::ranges::find_if(
      kNpyTypes, [&](auto& t) { return !code.empty() && t.first == code.substr(1); });
  if (type == kNpyTypes.end() || code[0] == '>') {
    throw Error(Code::kInvalidArgument,
                "its type, {}, is no little-endian number; convert it with astype()",
                Printable(code));
  }
  Data data{type->second};
  std::istringstream extents(Field(header, "'shape': (", ')'));
  for (int64_t extent = 0; extents >> extent; extents.ignore()) data.shape.push_back(extent);
  data.bytes = file.substr(header_at + length);
  if (ByteSize(data.type, data.shape) != data.bytes.size()) {
    throw Error(Code::kInvalidArgument, "its {} bytes of data do not make {}", data.bytes.size(),
                ShapeText(data.shape));
  }
  if (Field(header, "'fortran_order': ", ',') == "True") {
    const size_t element_bytes = TraitsOf(data.type).bits / 8;
    Shape steps = {static_cast<int64_t>(element_bytes)};
    for (const int64_t extent : data.shape) steps.push_back(steps.back() * extent);
    data.bytes = Gather(data.bytes.data(), data.shape, steps, element_bytes);
  }
  return data;
}

// Returns the picture's Exif orientation, from 1 to 8, or 1 if it has none.
int OrientationOf(std::span<const unsigned char> file) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(file.data(), file.size()), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  return entry != nullptr && entry->size >= 2
             ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get()))
             : 1;
}

Data ReadPicture(std::span<const unsigned char> file) {
  constexpr int kRgb = 3;
  const int size = static_cast<int>(std::min<size_t>(file.size(), INT32_MAX));
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(file.data(), size, &width, &height, nullptr) == 0) {
    throw Error(Code::kInvalidArgument, "it is no .npy, JPEG or PNG file");
  }
  const ImageLayout stored({PixelFormat::kRgb, width, height});
  const std::unique_ptr<void, void (*)(void*)> pixels(
      stbi_load_from_memory(file.data(), size, &width, &height, nullptr, kRgb), stbi_image_free);
  if (!pixels)
    throw Error(Code::kInvalidArgument, "it cannot be decoded: {}", stbi_failure_reason());

  const int orientation = OrientationOf(file);
  const auto among = [&](std::string_view digits) {
    return digits.contains(static_cast<char>('0' + orientation));
  };
  Shape shape = {height, width};
  Shape steps = {static_cast<int64_t>(stored.channels[0].row_pitch), kRgb};
  const auto* first = static_cast<const char*>(pixels.get());
  for (const size_t axis : {0, 1}) {
    if (!among(axis == 0 ? "3467" : "2378")) continue;
    first += (shape[axis] - 1) * steps[axis];
    steps[axis] = -steps[axis];
  }
  if (among("5678")) {
    std::swap(shape[0], shape[1]);
    std::swap(steps[0], steps[1]);
  }
  return {.image = Image{PixelFormat::kRgb, static_cast<int32_t>(shape[1]),
                         static_cast<int32_t>(shape[0])},
          .bytes = Gather(first, shape, steps, kRgb)};
}

}  // namespace

Data ReadData(const std::filesystem::path& path) {
  const Mapping file = MapFile(path);
  const std::string_view text(reinterpret_cast<const char*>(file.bytes().data()),
                              file.bytes().size());
  try {
    return text.starts_with(kNpyMagic)
               ? ReadNpy(text)
               : ReadPicture({reinterpret_cast<const unsigned char*>(text.data()), text.size()});
  } catch (const Error& error) {
    throw Error(error.code(), "{}: {}", Printable(path.native()), error.what());
  }
}

void WriteNpy(const std::filesystem::path& path, const Data& tensor) {
  const auto* type =
      std::ranges::find_if(kNpyTypes, [&](auto& t) { return t.second == tensor.type; });
  if (type == kNpyTypes.end())
    throw Error(Code::kUnsupportedType, "{} cannot hold {}", path.native(),
                TraitsOf(tensor.type).name);
  const std::string header =
      std::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}", type->first,
                  Join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  constexpr size_t kPreamble = 10;
  const size_t length = (kPreamble + header.size()) / 64 * 64 + 64 - kPreamble;
  const std::string version_and_length = {1, 0, static_cast<char>(length % 256),
                                          static_cast<char>(length / 256)};
  WriteFile(path, std::format("{}{}{:<{}}\n{}", kNpyMagic, version_and_length, header, length - 1,
                              tensor.bytes));
}

}  // namespace npud::npuctl
