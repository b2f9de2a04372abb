#include "server/http/routes.h"

#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>

#include <format>

#include "server/api/error_statuses.h"
#include "server/http/bodies.h"
#include "server/monitoring/monitoring.h"
#include "server/monitoring/page.h"

namespace npud {
namespace {

using Json = nlohmann::ordered_json;
using Answered = std::function<void(HttpAnswer)>;

HttpResponse Ok(const Json& json) { return {200, json.dump()}; }
HttpResponse BoolResponse(const char* key, bool holds, unsigned otherwise) {
  return {holds ? 200 : otherwise, Json{{key, holds}}.dump()};
}

template <typename Values>
Json ArrayOf(const Values& values) {
  return std::vector(values.begin(), values.end());
}

Json ToJson(const inference::ModelMetadataResponse& model) {
  const auto describe = [](const auto& tensors) {
    Json list = Json::array();
    for (const auto& tensor : tensors)
      list.push_back({{"name", tensor.name()},
                      {"datatype", tensor.datatype()},
                      {"shape", ArrayOf(tensor.shape())}});
    return list;
  };
  return {{"name", model.name()},
          {"versions", ArrayOf(model.versions())},
          {"platform", model.platform()},
          {"inputs", describe(model.inputs())},
          {"outputs", describe(model.outputs())}};
}

Json ToJson(const inference::ModelConfig& config) {
  const auto describe = [](const auto& ports) {
    Json list = Json::array();
    for (const auto& port : ports) {
      list.push_back({{"name", port.name()},
                      {"data_type", inference::ModelConfig::DataType_Name(port.data_type())},
                      {"dims", ArrayOf(port.dims())}});
    }
    return list;
  };
  return {{"name", config.name()},
          {"platform", config.platform()},
          {"max_batch_size", 0},
          {"input", describe(config.input())},
          {"output", describe(config.output())}};
}

Json ToJson(const inference::RepositoryIndexResponse& index) {
  Json list = Json::array();
  for (const auto& model : index.models()) {
    list.push_back(
        {{"name", model.name()}, {"version", model.version()}, {"state", model.state()}});
    if (!model.reason().empty()) list.back()["reason"] = model.reason();
  }
  return list;
}

// Splits a path into a pattern to match on, and the name and version of any model in it.
struct Route {
  explicit Route(std::vector<std::string> parts) {
    const auto take = [&](size_t index) { return std::exchange(parts[index], "*"); };
    if (parts.size() >= 4 && parts[1] == "repository" && parts[2] == "models") model = take(3);
    if (parts.size() >= 3 && parts[1] == "models") {
      model = take(2);
      if (parts.size() >= 5 && parts[3] == "versions") {
        version = parts[4];
        parts.erase(parts.begin() + 3, parts.begin() + 5);
      }
    }
    for (const std::string& part : parts) pattern += "/" + (part.contains('/') ? "?" : part);
  }

  std::string pattern;
  std::string model;
  std::string version;
};

std::shared_ptr<Job> Infer(Services& services, HttpRequest& request, const Route& route,
                           const Answered& answered) {
  inference::ModelInferRequest message = ParseInferRequest(request);
  message.set_model_name(route.model);
  message.set_model_version(route.version);
  auto inference = std::make_shared<Inference>(services, *request.caller, message);
  std::shared_ptr<Job> job = inference->job();
  job->caller_has_left = std::move(request.caller_has_left);
  job->done = [answered, inference, binary = BinaryOutputs(message)](Outcome outcome) mutable {
    answered([inference = std::move(inference), binary, outcome = std::move(outcome)]() mutable {
      if (outcome.error) throw Error(*outcome.error);
      return WriteInferResponse(inference->Respond(std::move(outcome.results)), binary);
    });
  };
  try {
    services.runtime.scheduler().RunOrSubmit(job);
  } catch (const Error&) {
    job->done = nullptr;  // The callback owns the job, so leaving it set would leak both.
    throw;
  }
  return job;
}

HttpResponse LoadModel(Services& services, HttpRequest& request, const Route& route) {
  inference::RepositoryModelLoadRequest message = ParseLoadRequest(std::move(request.body));
  message.set_model_name(route.model);
  RepositoryModelLoad(services, *request.caller, message);
  return Ok(Json::object());
}

HttpResponse Trace(Services& services, HttpRequest& request, const Route& /*route*/) {
  const Cleanup end_turn([&services] { services.tracing = false; });
  return {200, GetTrace(services.runtime, *request.viewer)};
}

HttpResponse ServeStatus(Services& services, const HttpRequest& request, const Route& route) {
  const v1::session::Status status = GetStatus(services, *request.viewer);
  if (route.pattern == "/metrics")
    return {200, MetricsOf(status), {}, "text/plain; version=0.0.4; charset=utf-8"};
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = options.preserve_proto_field_names = true;
  HttpResponse response;
  google::protobuf::util::MessageToJsonString(status, &response.body, options);
  return response;
}

void AnswerSlowly(Services& services, HttpRequest request, const Route& route,
                  const Answered& answered,
                  HttpResponse (*answer)(Services&, HttpRequest&, const Route&)) {
  services.post_blocking(
      [&services, request = std::move(request), route, answered, answer]() mutable {
        HttpResponse response;
        try {
          response = answer(services, request, route);
        } catch (const std::exception& exception) {
          response = HttpFailure(exception);
        }
        answered([response = std::move(response)]() mutable { return std::move(response); });
      });
}

HttpResponse AnswerAtOnce(Services& services, const HttpRequest& request, const Route& route) {
  const auto is = [&](bool post, std::string_view pattern) {
    return request.post == post && route.pattern == pattern;
  };
  const auto metadata = [&] {
    return ModelMetadata(services, *request.caller, route.model, route.version);
  };
  for (const PageFile& file : PageFiles()) {
    if (is(false, file.path)) return {200, std::string(file.text), {}, file.type};
  }
  if (is(false, "/v2/health/live")) return BoolResponse("live", true, 503);
  if (is(false, "/v2/health/ready")) return BoolResponse("ready", services.ready, 503);
  if (is(false, "/v2")) {
    const inference::ServerMetadataResponse server = ServerMetadata();
    return Ok({{"name", server.name()},
               {"version", server.version()},
               {"extensions", ArrayOf(server.extensions())}});
  }
  if (is(false, "/v2/models/*")) return Ok(ToJson(metadata()));
  if (is(false, "/v2/models/*/config")) return Ok(ToJson(ConfigOf(metadata())));
  if (is(false, "/v2/models/*/ready"))
    return BoolResponse("ready", ModelReady(services, *request.caller, route.model, route.version),
                        400);
  if (is(true, "/v2/repository/index"))
    return Ok(ToJson(RepositoryIndex(services, *request.caller, AsksOnlyForReady(request.body))));
  if (is(true, "/v2/repository/models/*/unload")) {
    services.repository.Withdraw(*request.caller->identity(), route.model);
    return Ok(Json::object());
  }
  return HttpFailure(
      404, std::format("there is no route {}{}", request.post ? "POST " : "GET ", route.pattern));
}

}  // namespace

HttpResponse HttpFailure(unsigned status, std::string_view message) {
  return {status, Json{{"error", Printable(message)}}.dump()};
}

HttpResponse HttpFailure(const std::exception& exception) {
  return HttpFailure(StatusesOf(CodeOf(exception)).http, exception.what());
}

std::string Quoted(const std::string& text) { return Json(text).dump(); }

std::shared_ptr<Job> RouteHttp(Services& services, HttpRequest request, const Answered& answered) {
  const Route route(request.path);
  if (request.post && route.pattern == "/v2/models/*/infer")
    return Infer(services, request, route, answered);
  if (request.post && route.pattern == "/v2/repository/models/*/load") {
    AnswerSlowly(services, std::move(request), route, answered, LoadModel);
  } else if (request.is_monitoring() && route.pattern == "/trace.json") {
    // Only one trace is made at a time, or a caller could occupy all the threads that load models.
    if (services.tracing.exchange(true))
      throw Error(Code::kLimit, "another trace is being made; try again");
    AnswerSlowly(services, std::move(request), route, answered, Trace);
  } else if (request.is_monitoring()) {
    answered([response = ServeStatus(services, request, route)] { return response; });
  } else {
    answered([response = AnswerAtOnce(services, request, route)] { return response; });
  }
  return nullptr;
}

}  // namespace npud
