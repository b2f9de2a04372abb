// Tensors and pictures in files. All of this throws an Error that names the file.
#pragma once

#include <filesystem>

#include "proto/tensor/image.h"

namespace npud::npuctl {

// A tensor, or else an image.
struct Data {
  DataType type = DataType::kUndefined;
  Shape shape;
  std::optional<Image> image;
  std::string bytes;
};

// A .npy, JPEG or PNG file, whatever it is called. A photo is turned the way its camera noted.
Data ReadData(const std::filesystem::path& path);

void WriteNpy(const std::filesystem::path& path, const Data& tensor);

}  // namespace npud::npuctl
