// Converts between the core types and the messages of npu.proto. The functions are inline because
// the daemon and the client libraries have different builds of the messages.
#pragma once

#include "npud/v1/npu.pb.h"
#include "proto/base/text.h"
#include "proto/tensor/image.h"

namespace npud {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

inline void ToMessage(const Image& image, v1::Image& message) {
  message.set_format(static_cast<v1::PixelFormat>(image.format));
  message.set_width(image.width);
  message.set_height(image.height);
  message.set_width_stride(image.width_stride);
  message.set_height_stride(image.height_stride);
  message.set_roi_x(image.roi.x);
  message.set_roi_y(image.roi.y);
  message.set_roi_width(image.roi.width);
  message.set_roi_height(image.roi.height);
}

inline Image FromMessage(const v1::Image& message) {
  return {static_cast<PixelFormat>(message.format()),
          message.width(),
          message.height(),
          message.width_stride(),
          message.height_stride(),
          {message.roi_x(), message.roi_y(), message.roi_width(), message.roi_height()}};
}

inline void ToMessage(const std::vector<TensorInfo>& infos, Repeated<v1::TensorInfo>& messages) {
  for (const TensorInfo& info : infos) {
    v1::TensorInfo& message = *messages.Add();
    message.set_name(Printable(info.name));
    message.set_type(static_cast<v1::DataType>(info.type));
    if (const auto& shape = info.shape)
      message.mutable_shape()->mutable_dims()->Add(shape->begin(), shape->end());
    if (const auto& shape = info.item_shape)
      message.mutable_item_shape()->mutable_dims()->Add(shape->begin(), shape->end());
    message.set_bounded(info.bounded);
    message.set_takes_image(info.takes_image);
    message.set_scale(info.scale);
    message.set_zero_point(info.zero_point);
  }
}

inline std::vector<TensorInfo> FromMessage(const Repeated<v1::TensorInfo>& messages) {
  const auto shape_of = [](bool present, const v1::Shape& shape) {
    return present ? std::optional(Shape(shape.dims().begin(), shape.dims().end())) : std::nullopt;
  };
  std::vector<TensorInfo> infos;
  for (const v1::TensorInfo& message : messages) {
    infos.push_back({message.name(), static_cast<DataType>(message.type()),
                     shape_of(message.has_shape(), message.shape()),
                     shape_of(message.has_item_shape(), message.item_shape()), message.bounded(),
                     message.takes_image(), nullptr, message.scale(), message.zero_point()});
  }
  return infos;
}

inline ModelInfo FromMessage(const v1::ModelInfo& message) {
  return {message.name(), message.producer(), FromMessage(message.inputs()),
          FromMessage(message.outputs()), message.max_batch()};
}

}  // namespace npud
