// Reads and writes tensors and pictures in files. Every Error that is thrown names the file.
#pragma once

#include <filesystem>

#include "proto/tensor/image.h"

namespace npud::npuctl {

// Holds an image if `image` is set, and otherwise a tensor.
struct Data {
  DataType type = DataType::kUndefined;
  Shape shape;
  std::optional<Image> image;
  std::string bytes;
};

// Reads a .npy, JPEG or PNG file, whatever its name. A photo is turned by its Exif orientation.
Data ReadData(const std::filesystem::path& path);

void WriteNpy(const std::filesystem::path& path, const Data& tensor);

}  // namespace npud::npuctl
