#include <format>

#include "runtime/kernels/image.h"
#include "runtime/tasks/task.h"

namespace npud {
namespace {

ImageLayout LayoutOf(const Operand& operand, const OperandUse& use) {
  if (!operand.image) throw use.Mismatch("needs the description of an image");
  return ImageLayout(*operand.image);
}

void Convert(ImageLayout source, const std::byte* from, const ImageLayout& target, std::byte* to,
             const Lease& lease) {
  Preprocessing settings;
  if (target.format == PixelFormat::kBgr || target.format == PixelFormat::kBgrPlanar)
    settings.order = ChannelOrder::kBgr;
  if (target.format == PixelFormat::kGray) settings.order = ChannelOrder::kGray;
  // The grey result of a YUV image is its luma, unchanged.
  if (target.format == PixelFormat::kGray && source.yuv()) {
    source.format = PixelFormat::kGray;
    source.channels.fill(source.channels[0]);
  }
  const ChannelLayout& middle = target.channels[1];
  DrawImage(source, from, settings,
            {to, DataType::kUint8, target.width, target.height, middle.step > 1, middle.row_pitch,
             middle.plane},
            lease);
}

class ImageConversion : public Work {
 public:
  explicit ImageConversion(JobArguments& arguments) : operands_(2 * arguments.inputs.size()) {
    if (arguments.inputs.empty() || arguments.inputs.size() > kMaxImagesInJob ||
        arguments.outputs.size() != arguments.inputs.size()) {
      throw Error(Code::kInvalidArgument,
                  "a job converts from 1 to {} images, and describes an output for each",
                  kMaxImagesInJob);
    }
    Duration cost{};
    for (size_t i = 0; i < arguments.inputs.size(); ++i) {
      Add(arguments.inputs[i], OperandUse::kInput, i);
      const ImageLayout& target = Add(arguments.outputs[i], OperandUse::kOutput, i);
      if (target.yuv()) throw Error(Code::kUnknownFormat, "a result must be grey, RGB or BGR");
      if (target.roi != Rect{0, 0, target.width, target.height}) {
        throw Error(Code::kInvalidArgument, "a result's ROI must be zeros, or all of it");
      }
      cost += EstimateDrawTime(target.width, target.height);
    }
    cost_ = cost;
  }

  std::vector<Tensor> Run(const Lease& lease) override {
    operands_.Open();
    for (size_t i = 0; i < layouts_.size(); i += 2) {
      Convert(layouts_[i], operands_[i].data(), layouts_[i + 1], operands_[i + 1].data(), lease);
    }
    operands_.Close();
    std::vector<Tensor> results;
    for (size_t i = 1; i < layouts_.size(); i += 2) {
      if (auto bytes = operands_.TakeResult(i))
        results.push_back({"", DataType::kUint8, {std::ssize(*bytes)}, std::move(*bytes)});
    }
    return results;
  }

  std::atomic<Duration>& cost() override { return cost_; }

 private:
  const ImageLayout& Add(Operand& operand, OperandUse::Role role, size_t index) {
    const std::string name = std::format("image {}", index);
    OperandUse use{role, name};
    use.image_bytes = layouts_.emplace_back(LayoutOf(operand, use)).bytes;
    operands_.Add(operand, use);
    return layouts_.back();
  }

  std::vector<ImageLayout> layouts_;  // Sources and their results alternate.
  Operands operands_;
  std::atomic<Duration> cost_{};
};

class ImageTask : public Task {
 public:
  std::unique_ptr<Work> MakeWork(JobArguments& arguments) override {
    return std::make_unique<ImageConversion>(arguments);
  }
};

}  // namespace

std::shared_ptr<Task> NewImageTask() { return std::make_shared<ImageTask>(); }

}  // namespace npud
