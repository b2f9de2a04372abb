// Implements `npuctl models`.

#include <nlohmann/json.hpp>

#include <format>

#include "client/core/transport/connection.h"
#include "client/npuctl/commands.h"
#include "proto/base/files.h"
#include "proto/tensor/model_checks.h"

namespace npud::npuctl {

std::string ListModels(bool reload, bool json, bool& broken) {
  client::Channel::Request request;
  request.mutable_list_models()->set_reload(reload);
  const client::Reply reply = client::Connection().channel().Call(std::move(request));
  constexpr std::string_view kRow = "{:<11}  {:>7}  {}\n";
  std::string text = std::format(kRow, "STATE", "VERSION", "NAME");
  auto list = nlohmann::ordered_json::array();
  for (const auto& entry : reply.response.models().entries()) {
    broken = broken || !entry.problem().empty();
    list.push_back({{"name", entry.name()},
                    {"version", entry.version()},
                    {"ready", entry.ready()},
                    {"problem", entry.problem()}});
    text +=
        std::format(kRow, entry.ready() ? "ready" : "unavailable", entry.version(), entry.name());
    if (!entry.problem().empty())
      text += std::format(kRow, "", "",
                          std::format("{} did not load: {}", entry.ready() ? "its new file" : "it",
                                      entry.problem()));
  }
  return json ? list.dump(2) + "\n" : text;
}

std::string AddModel(const std::string& name, const std::string& path) {
  if (name.empty() || name != Printable(name))
    throw Error(Code::kInvalidArgument, "the name must be printable text");
  const Mapping file = MapFile(path);
  CheckModelSize(std::ssize(file.bytes()));
  client::Connection().Upload(file.bytes(), name);
  return std::format("serving \"{}\" to this identity, until it is removed or the daemon stops\n",
                     name);
}

std::string RemoveModel(const std::string& name) {
  client::Channel::Request request;
  request.set_withdraw_model(Printable(name));
  client::Connection().channel().Call(std::move(request));
  return "";
}

}  // namespace npud::npuctl
