#include "runtime/runtime.h"

#include "runtime/client.h"

namespace npud {
namespace {

std::vector<DeviceInfo> InfosOf(const std::vector<std::unique_ptr<Device>>& devices) {
  std::vector<DeviceInfo> infos;
  infos.reserve(devices.size());
  for (const auto& device : devices) infos.push_back(device->info());
  return infos;
}

void CheckRoom(const std::vector<std::shared_ptr<Client>>& clients, const Limits& limits,
               const Identity& identity, uint32_t pid) {
  uint64_t of_identity = 0;
  uint64_t of_process = 0;
  for (const auto& client : clients) {
    of_identity += client->identity()->name == identity.name ? 1 : 0;
    of_process += pid != 0 && client->pid() == pid ? 1 : 0;
  }
  const auto check = [&](uint64_t count, uint64_t maximum, std::string_view holder) {
    if (count < maximum) return;
    throw Error(Code::kLimit, "{} has {} clients, which is all that a max-clients of {} allows it; close some", holder, maximum, limits.clients);
  };
  check(of_process, limits.clients_of_a_process(), "this process");
  check(of_identity, ShareOf(limits.clients), identity.name);
  check(clients.size(), limits.clients, "the daemon");
}

}  // namespace

Runtime::Runtime(std::vector<std::unique_ptr<Device>> devices, const Limits& limits)
    : devices_(std::move(devices)),
      limits_(limits),
      pool_(limits.pool_size, devices_, limits.blocks),
      models_(devices_, limits),
      scheduler_(InfosOf(devices_), limits) {}

std::shared_ptr<Client> Runtime::Connect(const std::shared_ptr<const Identity>& identity,
                                         std::string_view name, uint32_t pid) {
  constexpr size_t kMaxNameBytes = 64;
  auto own = std::make_shared<Identity>(*identity);
  own->quotas.push_back(
      std::make_shared<Quota>("one client", limits_.client_memory, "client-memory"));
  const Lock alone(connecting_);
  CheckRoom(clients(), limits_, *identity, pid);
  auto client = std::make_shared<Client>(*this, ClientId{++last_id_}, std::move(own),
                                         Printable(name, kMaxNameBytes), pid);
  const Lock lock(mutex_);
  std::erase_if(clients_, [](const auto& other) { return other.expired(); });
  clients_.push_back(client);
  return client;
}

std::vector<std::shared_ptr<Client>> Runtime::clients() const {
  std::vector<std::shared_ptr<Client>> clients;
  {
    const Lock lock(mutex_);
    for (const auto& client : clients_) clients.push_back(client.lock());
  }
  std::erase_if(clients, [](const auto& client) { return !client || client->closed(); });
  return clients;
}

}  // namespace npud
