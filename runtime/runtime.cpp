#include "runtime/runtime.h"

#include "runtime/client.h"
#include "runtime/client_caps.h"

namespace npud {
namespace {

std::vector<DeviceInfo> InfosOf(const std::vector<std::unique_ptr<Device>>& devices) {
  std::vector<DeviceInfo> infos;
  infos.reserve(devices.size());
  for (const auto& device : devices) infos.push_back(device->info());
  return infos;
}

}  // namespace

Runtime::Runtime(std::vector<std::unique_ptr<Device>> devices, const Limits& limits)
    : devices_(std::move(devices)),
      limits_(limits),
      pool_(limits.pool_size, limits.blocks),
      models_(devices_, limits),
      scheduler_(InfosOf(devices_), limits) {}

std::shared_ptr<Client> Runtime::Connect(const std::shared_ptr<const Identity>& identity,
                                         std::string_view name, uint32_t pid) {
  constexpr size_t kMaxNameBytes = 64;
  auto own = std::make_shared<Identity>(*identity);
  own->quotas.push_back(
      std::make_shared<Quota>("one client", limits_.client_memory, "client-memory"));
  const Lock alone(connecting_);
  ClientCount count;
  for (const auto& other : clients())
    count.Add(other->identity()->name == identity->name, pid != 0 && other->pid() == pid);
  ValueOrThrow(count.CheckRoom(limits_, identity->name));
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
