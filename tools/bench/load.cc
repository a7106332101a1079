// Sends one command over and over to a RESP server on loopback, and prints what it saw as a line of JSON. It is far
// cheaper per request than redis-benchmark, which on two cores would be the slower side.
//
//   hotkv-load --port 6379 --depth 64 --keys 1000000 -- RATELIMIT.CHECK api user:@
//
// In the command, '@' becomes a key's number, of ten digits, and '%' its last four digits. '#' becomes ten digits that
// no other request has. Commands with a ';' between them are sent in turn with the same numbers, and count as one
// request.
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
#include <utility>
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

// The bytes of one pipeline, whose numbers can be changed in place.
class Pipeline {
 public:
  Pipeline(std::span<char*> words, size_t depth) {
    std::string request = fmt::format("*{}\r\n", words.size());
    for (std::string word : words) {
      const size_t at = word.find_first_of("@%#");
      const char mark = at == std::string::npos ? '\0' : word[at];
      const size_t digits = mark == '%' ? 4 : kDigits;
      if (mark != '\0') word.replace(at, 1, digits, '0');
      request += fmt::format("${}\r\n", word.size());
      if (mark != '\0') (mark == '#' ? serial_holes_ : key_holes_).push_back({request.size() + at, digits});
      request += word + "\r\n";
    }
    request_bytes_ = request.size();
    for (size_t i = 0; i < depth; ++i) bytes_ += request;
  }

  void SetNumbers(size_t request, uint32_t key, uint32_t serial) {
    Fill(request, key_holes_, key);
    if (!serial_holes_.empty()) Fill(request, serial_holes_, serial);
  }
  const std::string& bytes() const { return bytes_; }

 private:
  static constexpr size_t kDigits = 10;
  struct Hole {
    size_t at;
    size_t digits;
  };

  void Fill(size_t request, const std::vector<Hole>& holes, uint32_t number) {
    std::array<char, kDigits> text{};
    for (size_t i = kDigits; i-- > 0; number /= 10) text[i] = static_cast<char>('0' + (number % 10));
    for (const Hole& hole : holes) {
      std::memcpy(&bytes_[(request * request_bytes_) + hole.at], text.end() - hole.digits, hole.digits);
    }
  }

  std::vector<Hole> key_holes_;
  std::vector<Hole> serial_holes_;
  size_t request_bytes_ = 0;
  std::string bytes_;
};

std::vector<Pipeline> PipelinesOf(std::span<char*> words, size_t depth) {
  std::vector<Pipeline> pipelines;
  while (true) {
    const auto end = std::ranges::find(words, std::string_view(";"));
    pipelines.emplace_back(std::span(words.begin(), end), depth);
    if (end == words.end()) return pipelines;
    words = {end + 1, words.end()};
  }
}

// It is made of statuses, integers, and arrays of up to nine items.
ptrdiff_t LinesOfFirstReply(std::string_view replies) {
  ptrdiff_t lines = 1;
  for (ptrdiff_t seen = 0; seen < lines; ++seen) {
    if (replies.at(0) == '*') lines += replies.at(1) - '0';
    replies.remove_prefix(replies.find('\n') + 1);
  }
  return lines;
}

// A number below `count` that looks random, and is always the same for one serial number.
uint64_t Scatter(uint64_t serial, uint64_t count) {
  constexpr uint64_t kOdd = 6364136223846793005U;
  const uint64_t spread = serial * kOdd;
  return ((((spread ^ (spread >> 32)) * kOdd) >> 32) * count) >> 32;
}

class Load {
 public:
  explicit Load(std::span<char*> words)
      : pipelines_(PipelinesOf(words, depth_)), clients_(absl::GetFlag(FLAGS_clients)) {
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
    for (Client& client : clients_) Begin(client);
    std::vector<epoll_event> events(clients_.size());
    while (waits_ms_.size() * depth_ < sent_) {
      const int count = Must(epoll_wait(poller_, events.data(), static_cast<int>(events.size()), 30'000), "epoll_wait");
      if (count == 0) throw std::runtime_error("no reply in 30 s");
      for (const epoll_event& event : std::span(events).first(static_cast<size_t>(count))) {
        Client& client = *static_cast<Client*>(event.data.ptr);
        if (!Receive(client) || SendNextCommand(client)) continue;
        const Clock::time_point now = Clock::now();
        waits_ms_.push_back(static_cast<float>(1000 * Seconds(now - client.sent_at).count()));
        if (now - start < length) Begin(client);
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
    uint64_t first_serial = 0;
    size_t commands_sent = 0;
    ptrdiff_t lines_owed = 0;
    Clock::time_point sent_at;
  };

  void Begin(Client& client) {
    if (once_ && sent_ >= keys_) return;
    client.first_serial = std::exchange(sent_, sent_ + depth_);
    client.commands_sent = 0;
    client.sent_at = Clock::now();
    SendNextCommand(client);
  }

  // False if there is none.
  bool SendNextCommand(Client& client) {
    if (client.commands_sent == pipelines_.size()) return false;
    Pipeline& pipeline = pipelines_[client.commands_sent++];
    for (size_t i = 0; i < depth_; ++i) {
      const uint64_t serial = client.first_serial + i;
      const uint64_t key = once_ ? serial % keys_ : Scatter(serial, keys_);
      pipeline.SetNumbers(i, static_cast<uint32_t>(key), static_cast<uint32_t>(serial));
    }
    Must(write(client.socket, pipeline.bytes().data(), pipeline.bytes().size()), "write");
    return true;
  }

  // True once the whole pipeline is answered. All its replies have the shape of the first.
  bool Receive(Client& client) {
    const std::string_view got(buffer_.data(),
                               static_cast<size_t>(Must(read(client.socket, buffer_.data(), buffer_.size()), "read")));
    if (got.empty()) throw std::runtime_error("the server closed a connection");
    for (size_t error = got.find('-'); error != std::string_view::npos; error = got.find('-', error + 1)) {
      // A minus sign has a digit after it, and an error's kind is in capitals.
      if (error + 1 == got.size() || std::isupper(got[error + 1]) == 0) continue;
      throw std::runtime_error("the server replied " + std::string(got.substr(error, got.find('\r', error) - error)));
    }
    if (client.lines_owed == 0) client.lines_owed = static_cast<ptrdiff_t>(depth_) * LinesOfFirstReply(got);
    client.lines_owed -= std::ranges::count(got, '\n');
    return client.lines_owed == 0;
  }

  size_t depth_ = absl::GetFlag(FLAGS_depth);
  uint64_t keys_ = absl::GetFlag(FLAGS_keys);
  bool once_ = absl::GetFlag(FLAGS_once);
  std::vector<Pipeline> pipelines_;
  std::vector<Client> clients_;
  int poller_ = Must(epoll_create1(0), "epoll_create1");
  std::vector<char> buffer_ = std::vector<char>(size_t{1} << 18);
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
