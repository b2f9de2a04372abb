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

}  // namespace

Runtime::Runtime(std::vector<std::unique_ptr<Device>> devices, uint64_t pool_size,
                 uint32_t queue_depth)
    : devices_(std::move(devices)),
      pool_(pool_size, devices_),
      models_(devices_),
      scheduler_(InfosOf(devices_), queue_depth) {}

std::shared_ptr<Client> Runtime::Connect(std::shared_ptr<const Identity> identity,
                                         std::string_view name, uint32_t pid) {
  constexpr size_t kMaxNameBytes = 64;
  auto client = std::make_shared<Client>(*this, ClientId{++last_id_}, std::move(identity),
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
