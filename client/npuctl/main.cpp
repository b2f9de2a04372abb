#include <CLI/CLI.hpp>
#include <iostream>

#include "client/npuctl/commands.h"

namespace {

using namespace npud::npuctl;

void AddPack(CLI::App& app, PackOptions& options) {
  CLI::App& pack = *app.add_subcommand(
      "pack", "Fix a model's shapes, types and preprocessing, in one ONNX file");
  pack.callback([&] { std::cout << Pack(options); });
  const auto add = [&](const char* flag, auto& value, const char* form, const char* help) {
    return pack.add_option(flag, value, help)->type_name(form)->allow_extra_args(false);
  };
  add("model", options.input, "IN.onnx", "Its weights may lie in files beside it")->required();
  add("-o,--output", options.output, "OUT", "The file to write")->required();
  add("--shape", options.shapes, "NAME=1x3x224x224", "An input's shape, or an output's largest");
  add("--max-batch", options.max_batch, "N", "The largest batchNum that counts");
  add("--input-type", options.input_types, "NAME=TYPE",
      "The type that programs supply, like uint8");
  add("--output-type", options.output_types, "NAME=TYPE",
      "The type that programs get, like float32");
  add("--outputs", options.outputs, "A,B", "The outputs to keep, in this order")->delimiter(',');
  add("--image", options.images, "NAME=rgb|bgr|gray",
      "An input that takes camera frames, and the order that the model wants");
  add("--mean", options.mean, "A,B,C", "Subtracted from pixels of 0 to 255 (default 0)")
      ->delimiter(',');
  add("--std", options.deviation, "A,B,C", "Then divides them (default 1)")->delimiter(',');
  add("--resize", options.resize, "HOW", "stretch (default), letterbox or letterbox-top-left");
  add("--pad", options.pad, "V", "The pixel value around a letterbox (default 128)");
  add("--yuv", options.yuv, "MATRIX", "bt601 (default), bt709, bt601-full or bt709-full");
}

CLI::App& AddRun(CLI::App& app, const char* name, const char* help, RunOptions& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("model", options.model, "An ONNX file")->required();
  command.add_option("inputs", options.inputs,
                     "A .npy file for each input, or a JPEG or PNG for a packed image");
  command.add_option("--device", options.device, "Its id (default 0)");
  return command;
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app(
      "Prepares models for npud, and talks to the daemon at NPUD_ADDRESS or in the usual places.",
      "npuctl");
  app.set_version_flag("--version", "npuctl " NPUD_VERSION);
  app.require_subcommand(1);

  bool json = false;
  app.add_subcommand("status", "Show the devices, the pool, the models and the clients")
      ->callback([&] { std::cout << Status(json); })
      ->add_flag("--json", json, "Print JSON");

  PackOptions pack;
  AddPack(app, pack);
  std::string model;
  app.add_subcommand("inspect", "Show a model's inputs and outputs, and which APIs can carry it")
      ->callback([&] { std::cout << Inspect(model); })
      ->add_option("model", model, "An ONNX file")
      ->required();

  RunOptions run;
  AddRun(app, "run", "Run a model once, and show its outputs", run)
      .callback([&] { std::cout << Run(run); })
      ->add_option("--save", run.save, "Write the outputs to this folder, as 0.npy and so on");
  AddRun(app, "profile", "Time a model's operators, on zeros if there are no inputs", run)
      .callback([&] { std::cout << Profile(run); })
      ->add_option("--trace", run.trace, "Write a trace that Perfetto opens");

  CLI11_PARSE(app, argc, argv);
  return std::cout.flush() ? 0 : 1;
} catch (const std::exception& exception) {
  std::cerr << "npuctl: " << exception.what() << '\n';
  return 1;
}
