#include <CLI/CLI.hpp>
#include <climits>
#include <print>

#include "client/npuctl/commands.h"

namespace {

using namespace npud::npuctl;

void AddPack(CLI::App& app, PackOptions& options) {
  CLI::App& pack = *app.add_subcommand(
      "pack", "Fix a model's shapes, types and preprocessing, in one ONNX file");
  pack.callback([&] { std::print("{}", Pack(options)); });
  const auto add = [&](const char* flag, auto& value, const char* form, const char* help) {
    return pack.add_option(flag, value, help)->type_name(form)->allow_extra_args(false);
  };
  add("model", options.input, "IN.onnx", "Its weights may lie in files beside it")->required();
  add("-o,--output", options.output, "OUT", "The file to write")->required();
  add("--shape", options.shapes, "NAME=1x3x224x224", "An input's shape, or an output's largest");
  add("--max-batch", options.max_batch, "N", "The largest batchNum that counts");
  pack.add_flag("--merge,!--no-merge", options.merge,
                "Run waiting jobs of different clients as one batch");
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
  add("--private-data", options.private_data, "FILE", "A blob for xmedia_cl programs to read back");
}

struct ModelsOptions {
  std::string name;
  std::string path;
  bool json = false;
  bool broken = false;
};

void AddModels(CLI::App& app, ModelsOptions& options) {
  CLI::App& models = *app.add_subcommand("models", "List the models that are served by name");
  models.require_subcommand(0, 1)->fallthrough()->add_flag("--json", options.json, "Print JSON");
  models.callback([&] {
    bool ignored = false;
    if (models.get_subcommands().empty())
      std::print("{}", ListModels(false, options.json, ignored));
  });
  models
      .add_subcommand("reload", "Read the daemon's models folder again; fails if a file is broken")
      ->callback([&] { std::print("{}", ListModels(true, options.json, options.broken)); });
  CLI::App& add = *models.add_subcommand("add", "Upload a model, and serve it to this identity");
  add.callback([&] { std::print("{}", AddModel(options.name, options.path)); });
  add.add_option("name", options.name, "What callers will ask for")->required();
  add.add_option("model", options.path, "An ONNX file")->required();
  models.add_subcommand("remove", "Stop serving an uploaded model")
      ->callback([&] { std::print("{}", RemoveModel(options.name)); })
      ->add_option("name", options.name, "As it was added")
      ->required();
}

void AddCredentials(CLI::App& app, CredentialsOptions& options) {
  CLI::App& command = *app.add_subcommand(
      "credentials", "Make all that a network listener and its clients need, or add to it");
  command.callback([&] { std::print("{}", MakeCredentials(options)); });
  command.add_option("folder", options.folder, "Where to keep them")->required();
  command
      .add_option("--host", options.hosts,
                  "A name or an address by which clients reach the daemon; repeatable")
      ->allow_extra_args(false);
  command
      .add_option("--client", options.clients,
                  "An identity to make, or to give a new secret; repeatable")
      ->allow_extra_args(false);
  command.add_flag("--mutual-tls", options.mutual_tls,
                   "Give the clients certificates, and not tokens");
  command.add_flag("--no-upload", options.no_upload,
                   "Let new clients run only the models of the daemon's folder");
  command.add_option("--days", options.days, "How long the certificates last (default 825)")
      ->check(CLI::Range(1, 3650));
}

CLI::App& AddRun(CLI::App& app, const char* name, const char* help, RunOptions& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("model", options.model, "An ONNX file")->required();
  command.add_option("inputs", options.inputs,
                     "A .npy file for each input, or a JPEG or PNG for a packed image");
  command.add_option("--device", options.device, "Its id (default 0)");
  return command;
}

void AddTop(CLI::App& app, TopOptions& options) {
  CLI::App& top =
      *app.add_subcommand("top", "Watch who uses the devices, and why jobs wait; q leaves");
  top.callback([&] { Top(options); });
  top.add_option("-d,--interval", options.interval, "Between views (default 1)")
      ->check(CLI::Range(0.01, 3600.0))
      ->option_text("SECONDS");
  top.add_option("-n,--count", options.count, "Print this many views, and exit")
      ->check(CLI::Range(1, INT_MAX))
      ->option_text("N");
  top.add_flag("--json", options.json, "Print a line of JSON for each view");
  top.footer(
      "SHARE is of the devices' time. QUEUED and RUNNING are a job's mean times, and PREEMPTED is "
      "the part of its run in which it yielded to urgent jobs.");
}

void AddBench(CLI::App& app, RunOptions& run, BenchOptions& options) {
  CLI::App& bench =
      AddRun(app, "bench",
             "Measure a model's throughput and latency, on zeros if there are no inputs", run);
  bench.callback([&] { std::print("{}", Bench(run, options)); });
  bench.add_option("--seconds", options.seconds, "How long to measure (default 3)")
      ->check(CLI::Range(0.01, 86400.0))
      ->option_text("SECONDS");
  CLI::Option* jobs =
      bench.add_option("--jobs", options.jobs, "How many to keep in flight (default 1)")
          ->check(CLI::Range(1, 512))
          ->option_text("N");
  bench.add_option("--rate", options.rate, "Start jobs this often, and not back to back")
      ->check(CLI::Range(0.01, 1e6))
      ->excludes(jobs)
      ->option_text("HZ");
  bench.add_option("--priority", options.priority, "Default: that of NPUD_PRIORITY")
      ->check(CLI::IsMember({"high", "normal"}))
      ->option_text("high|normal");
  bench.add_flag("--json", options.json, "Print JSON");
  bench.footer(
      "A job's total is its time queued, its time running, and the overhead of the way there and "
      "back.");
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
      ->callback([&] { std::print("{}", Status(json)); })
      ->add_flag("--json", json, "Print JSON");

  TopOptions top;
  AddTop(app, top);
  std::string trace = "npud-trace.json";
  app.add_subcommand("trace", "Save the last seconds of scheduling, for Perfetto")
      ->callback([&] { std::print("{}", SaveTrace(trace)); })
      ->add_option("-o,--output", trace, "The file to write (default npud-trace.json)")
      ->type_name("FILE");

  ModelsOptions models;
  AddModels(app, models);
  CredentialsOptions credentials;
  AddCredentials(app, credentials);
  PackOptions pack;
  AddPack(app, pack);
  std::string model;
  app.add_subcommand("inspect", "Show a model's inputs and outputs, and which APIs can carry it")
      ->callback([&] { std::print("{}", Inspect(model)); })
      ->add_option("model", model, "An ONNX file")
      ->required();

  RunOptions run;
  AddRun(app, "run", "Run a model once, and show its outputs", run)
      .callback([&] { std::print("{}", Run(run)); })
      ->add_option("--save", run.save, "Write the outputs to this folder, as 0.npy and so on")
      ->type_name("DIR");
  AddRun(app, "profile", "Time a model's operators, on zeros if there are no inputs", run)
      .callback([&] { std::print("{}", Profile(run)); })
      ->add_option("--trace", run.trace, "Write a trace that Perfetto opens")
      ->type_name("FILE");

  BenchOptions bench;
  AddBench(app, run, bench);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return std::fflush(stdout) == 0 && !models.broken ? 0 : 1;
} catch (const std::exception& exception) {
  std::println(stderr, "npuctl: {}", exception.what());
  return 1;
}
