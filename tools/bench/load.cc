// Sends one command over and over to a RESP server on loopback, and prints what it saw as a line of JSON. It is far
// cheaper per request than redis-benchmark, which on two cores would be the slower side.
//
//   hotkv-load --port 6379 --depth 64 --keys 1000000 -- RATELIMIT.CHECK api user:@
//
// In the command, '@' becomes a key's number, of ten digits, and '%' its last four digits.
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <span>
#include <string>
#include <system_error>
#include <vector>

// NOLINTBEGIN: the macro's own code.
ABSL_FLAG(uint16_t, port, 0, "The server's port on 127.0.0.1");
ABSL_FLAG(uint32_t, clients, 50, "Connections");
ABSL_FLAG(uint32_t, depth, 1, "Requests that a connection sends before it awaits their replies");
ABSL_FLAG(double, seconds, 2, "When to stop");
ABSL_FLAG(uint32_t, keys, 1'000'000, "How many keys there are");
ABSL_FLAG(bool, once, false, "Use each key once, in order, and then stop; otherwise draw them at random");
// NOLINTEND

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

template <typename Result>
Result Must(Result result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

// The bytes of one pipeline, whose keys can be changed in place.
class Pipeline {
 public:
  Pipeline(std::span<char*> words, size_t depth) {
    std::string request = fmt::format("*{}\r\n", words.size());
    for (std::string word : words) {
      const size_t mark = word.find_first_of("@%");
      const size_t digits = mark == std::string::npos ? 0 : (word[mark] == '@' ? kDigits : 4);
      if (digits > 0) word.replace(mark, 1, digits, '0');
      request += fmt::format("${}\r\n", word.size());
      if (digits > 0) holes_.push_back({request.size() + mark, digits});
      request += word + "\r\n";
    }
    request_bytes_ = request.size();
    for (size_t i = 0; i < depth; ++i) bytes_ += request;
  }

  void SetKey(size_t request, uint32_t key) {
    std::array<char, kDigits> text{};
    for (size_t i = kDigits; i-- > 0; key /= 10) text[i] = static_cast<char>('0' + (key % 10));
    for (const Hole& hole : holes_) {
      std::memcpy(&bytes_[(request * request_bytes_) + hole.at], text.end() - hole.digits, hole.digits);
    }
  }
  const std::string& bytes() const { return bytes_; }

 private:
  static constexpr size_t kDigits = 10;
  struct Hole {
    size_t at;
    size_t digits;
  };

  std::vector<Hole> holes_;
  size_t request_bytes_ = 0;
  std::string bytes_;
};

class Load {
 public:
  explicit Load(std::span<char*> words) : pipeline_(words, depth_), clients_(absl::GetFlag(FLAGS_clients)) {
    const sockaddr_in server = {AF_INET, htons(absl::GetFlag(FLAGS_port)), {htonl(INADDR_LOOPBACK)}, {}};
    for (Client& client : clients_) {
      client.socket = Must(socket(AF_INET, SOCK_STREAM, 0), "socket");
      Must(connect(client.socket, reinterpret_cast<const sockaddr*>(&server), sizeof server), "connect");
      const int on = 1;
      Must(setsockopt(client.socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
      epoll_event event = {EPOLLIN, {.ptr = &client}};
      Must(epoll_ctl(poller_, EPOLL_CTL_ADD, client.socket, &event), "epoll_ctl");
    }
  }

  void Run() {
    const Clock::time_point start = Clock::now();
    const Seconds length(absl::GetFlag(FLAGS_seconds));
    for (Client& client : clients_) Send(client);
    std::vector<epoll_event> events(clients_.size());
    while (waits_ms_.size() * depth_ < sent_) {
      const int count = Must(epoll_wait(poller_, events.data(), static_cast<int>(events.size()), 30'000), "epoll_wait");
      if (count == 0) throw std::runtime_error("no reply in 30 s");
      for (const epoll_event& event : std::span(events).first(static_cast<size_t>(count))) {
        Client& client = *static_cast<Client*>(event.data.ptr);
        if (!Receive(client)) continue;
        const Clock::time_point now = Clock::now();
        waits_ms_.push_back(static_cast<float>(1000 * Seconds(now - client.sent_at).count()));
        if (now - start < length) Send(client);
      }
    }
    const Seconds took = Clock::now() - start;
    std::ranges::sort(waits_ms_);
    fmt::print(R"({{"requests":{},"per_second":{:.0f},"p99_ms":{:.3f},"longest_ms":{:.3f}}})"
               "\n",
               sent_, static_cast<double>(sent_) / took.count(), waits_ms_.at(waits_ms_.size() * 99 / 100),
               waits_ms_.back());
  }

 private:
  struct Client {
    int socket = -1;
    ptrdiff_t lines_owed = 0;
    Clock::time_point sent_at;
  };

  void Send(Client& client) {
    if (once_ && sent_ >= keys_) return;
    for (size_t i = 0; i < depth_; ++i, ++sent_) {
      random_ = (random_ * 6364136223846793005U) + 1442695040888963407U;
      pipeline_.SetKey(i, static_cast<uint32_t>(once_ ? sent_ % keys_ : ((random_ >> 32) * keys_) >> 32));
    }
    client.lines_owed = 0;
    client.sent_at = Clock::now();
    Must(write(client.socket, pipeline_.bytes().data(), pipeline_.bytes().size()), "write");
  }

  // True once the whole pipeline is answered. Each reply is a status, an integer or a flat array of integers.
  bool Receive(Client& client) {
    const std::string_view got(buffer_.data(),
                               static_cast<size_t>(Must(read(client.socket, buffer_.data(), buffer_.size()), "read")));
    if (got.empty()) throw std::runtime_error("the server closed a connection");
    if (const size_t error = got.find('-'); error != std::string_view::npos) {
      throw std::runtime_error("the server replied " + std::string(got.substr(error, got.find('\r', error) - error)));
    }
    if (client.lines_owed == 0) {
      client.lines_owed = static_cast<ptrdiff_t>(depth_) * (got.front() == '*' ? 1 + (got.at(1) - '0') : 1);
    }
    client.lines_owed -= std::ranges::count(got, '\n');
    return client.lines_owed == 0;
  }

  size_t depth_ = absl::GetFlag(FLAGS_depth);
  uint64_t keys_ = absl::GetFlag(FLAGS_keys);
  bool once_ = absl::GetFlag(FLAGS_once);
  Pipeline pipeline_;
  std::vector<Client> clients_;
  int poller_ = Must(epoll_create1(0), "epoll_create1");
  std::vector<char> buffer_ = std::vector<char>(size_t{1} << 18);
  uint64_t random_ = 1;
  uint64_t sent_ = 0;
  std::vector<float> waits_ms_;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    std::vector<char*> words = absl::ParseCommandLine(argc, argv);
    if (words.size() < 2) throw std::runtime_error("give a command to send");
    Load(std::span(words).subspan(1)).Run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hotkv-load: %s\n", error.what());
    return 1;
  }
}
