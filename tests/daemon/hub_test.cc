// A hub on real sockets, with the test turning the loop and telling the time.
#include "daemon/net/hub.h"

#include <gmock/gmock.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <latch>
#include <list>
#include <thread>

#include "daemon/net/connection.h"
#include "daemon/net/handshake_thread.h"
#include "tests/support/certificates.h"
#include "tests/support/client.h"

namespace hotkv::test {
namespace {

class Echo final : public Protocol {
 public:
  size_t Consume(std::string_view input) override {
    unsent.append(input);
    return input.size();
  }
  std::string_view Sendable() override { return unsent; }
  void Sent(size_t /*bytes*/) override { unsent.clear(); }
  State state() const override { return State::kListening; }
  size_t buffered_bytes() const override { return 0; }
  void Tick(int64_t idle) override { idle_ms = idle; }

  std::string unsent;
  int64_t idle_ms = -1;
};

// What a TLS client sends first.
std::string ClientHello() {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  const std::unique_ptr<SSL, decltype(&SSL_free)> ssl(SSL_new(context.get()), SSL_free);
  SSL_set_bio(ssl.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_connect(ssl.get());
  std::string hello(BIO_ctrl_pending(SSL_get_wbio(ssl.get())), '\0');
  BIO_read(SSL_get_wbio(ssl.get()), hello.data(), static_cast<int>(hello.size()));
  return hello;
}

// Does not wait.
std::string Arrived(const Client& client) {
  std::string bytes(size_t{64} << 10, '\0');
  const ssize_t count = recv(client.descriptor(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  return bytes.substr(0, count > 0 ? static_cast<size_t>(count) : 0);
}

class HubTest : public testing::Test {
 protected:
  int Listen(const TlsContext* context = nullptr) {
    const int port = FreePort();
    const auto open = [this](Link& link) {
      auto protocol = std::make_unique<Echo>();
      last_connection = static_cast<Connection*>(&link);
      last_echo = protocol.get();
      return protocol;
    };
    EXPECT_TRUE(hub.ListenTcp("127.0.0.1", port, context, open).ok());
    return port;
  }
  const TlsContext& Certificate() {
    MakeCertificate(dir / "server");
    return tls.emplace(TlsContext::Load(dir / "server.crt", dir / "server.key", "").value());
  }
  // The first half of a turn, without RunDeferred.
  void Poll() {
    loop.Run([this] {
      loop.Stop();
      return uint64_t{0};
    });
  }
  void TurnUntil(const std::string& what, const std::function<bool()>& done) {
    WaitUntil(what, [&] {
      Poll();
      hub.RunDeferred();
      return done();
    });
  }
  Client Connect(int port) {
    last_connection = nullptr;
    Client client(port);
    TurnUntil("it is accepted", [this] { return last_connection != nullptr; });
    return client;
  }

  TempDir dir;
  std::optional<TlsContext> tls;
  Loop loop;
  Hub hub{loop, [](const std::string& /*warning*/) {}};
  Connection* last_connection = nullptr;
  Echo* last_echo = nullptr;
};

TEST_F(HubTest, ACrowdIsAcceptedAFewAtATime) {
  constexpr size_t kCrowd = 100;
  const int port = Listen();
  std::list<Client> crowd;
  while (crowd.size() < kCrowd) crowd.emplace_back(port);
  size_t before = 0;
  TurnUntil("all are accepted", [&] {
    EXPECT_LE(hub.connection_count() - before, Hub::kAcceptsPerTurn);
    before = hub.connection_count();
    return before == kCrowd;
  });
}

TEST_F(HubTest, AConnectionTellsOfInputAndOfAHangUpWithoutReading) {
  const Client client = Connect(Listen());
  EXPECT_FALSE(last_connection->HasUnreadInput());
  client.Send("ping");
  WaitUntil("the input has arrived", [this] { return last_connection->HasUnreadInput(); });
  EXPECT_FALSE(last_connection->HasHungUp());
  ASSERT_EQ(shutdown(client.descriptor(), SHUT_WR), 0);
  WaitUntil("the hang-up has arrived", [this] { return last_connection->HasHungUp(); });
  EXPECT_TRUE(last_connection->HasUnreadInput());
}

TEST_F(HubTest, AConnectedClientGoesBeforeHandshakesThatCameFirst) {
  const Client connected = Connect(Listen());
  const int tls_port = Listen(&Certificate());
  std::list<Client> crowd;
  while (crowd.size() < 50) crowd.push_back(Connect(tls_port));
  const std::string hello = ClientHello();
  for (const Client& client : crowd) client.Send(hello);
  connected.Send("ping");
  WaitUntil("all has been read", [&] {
    Poll();
    return hub.counters().bytes_in == (crowd.size() * hello.size()) + 4;
  });
  EXPECT_EQ(hub.counters().bytes_out, 4);

  // One goes while its step is under way.
  last_connection->Abort();
  crowd.pop_back();
  TurnUntil("each has the server's hello", [&] {
    crowd.remove_if([](const Client& client) { return Arrived(client).starts_with("\x16\x03"); });
    return crowd.empty();
  });
}

TEST_F(HubTest, HandshakesRunOnAnotherThreadWithTheOldestConnectionFirst) {
  const Client owner = Connect(Listen());
  const TlsContext& context = Certificate();
  std::latch all_submitted(1);
  HandshakeThread thread([&, loop_thread = std::this_thread::get_id()] {
    ASSERT_NE(std::this_thread::get_id(), loop_thread);
    all_submitted.wait();
  });
  std::vector<std::shared_ptr<Handshake>> handshakes;
  while (handshakes.size() < 5) {
    handshakes.push_back(thread.Begin(*last_connection, context));
    handshakes.back()->received.Append(ClientHello());
  }
  for (const size_t index : {0U, 4U, 2U, 3U, 1U}) thread.Submit(handshakes[index]);
  thread.Abandon(*handshakes[2]);
  all_submitted.count_down();
  std::vector<uint64_t> order;
  WaitUntil("four are done", [&] {
    for (const std::shared_ptr<Handshake>& done : thread.TakeFinished()) order.push_back(done->number);
    return order.size() >= 4;
  });
  EXPECT_THAT(order, testing::ElementsAre(1, 2, 4, 5));
}

TEST_F(HubTest, AClientThatIsTakingALongReplyIsNotIdle) {
  const Client client = Connect(Listen());
  const int small_buffer = 64 << 10;
  setsockopt(client.descriptor(), SOL_SOCKET, SO_RCVBUF, &small_buffer, sizeof small_buffer);
  last_echo->unsent.assign(size_t{32} << 20, 'x');
  last_connection->Resume();
  uint64_t now_ms = uv_now(loop.uv());
  const auto idle_a_minute_later = [&] {
    last_connection->Tick(now_ms += 60'000);
    return last_echo->idle_ms;
  };
  for (int minute = 0; minute < 3; ++minute) {
    size_t taken = 0;
    WaitUntil("it has taken more than its own buffer holds", [&] {
      Poll();
      return (taken += Arrived(client).size()) > size_t{1} << 20;
    });
    EXPECT_EQ(idle_a_minute_later(), 0);
  }
  WaitUntil("it counts as idle, now that it takes no more", [&] { return idle_a_minute_later() >= 60'000; });
}

TEST_F(HubTest, ACloseDoesNotWaitForAReplyToBeAcknowledged) {
  const int port = Listen();
  // The kernel holds an acknowledgement back only for a moment, so a try that misses that moment proves nothing.
  WaitUntil("a close comes before the acknowledgement", [&] {
    const Client client = Connect(port);
    const int off = 0;
    setsockopt(client.descriptor(), IPPROTO_TCP, TCP_QUICKACK, &off, sizeof off);
    last_echo->unsent = "reply";
    last_connection->Resume();
    WaitUntil("the reply is read", [&] { return Arrived(client) == "reply"; });
    last_connection->Close();
    EXPECT_TRUE(last_connection->aborted());
    int unacknowledged = 0;
    ioctl(last_connection->peer().descriptor, SIOCOUTQ, &unacknowledged);
    return unacknowledged > 0;
  });
}

}  // namespace
}  // namespace hotkv::test
