// A proxy that loses replies: node lossy_proxy.js PORT COUNT
//
// It passes everything on to that port on 127.0.0.1. When it sees a RATELIMIT request for the first time, it closes the
// connection in place of the reply, until it has done so COUNT times. It prints its own port, and then a line for each
// reply that it has dropped and for each request that has come again.
import { connect, createServer } from "node:net";

const [port, count] = process.argv.slice(2).map(Number);
const unanswered = new Set();

const proxy = createServer((client) => {
  const server = connect(port, "127.0.0.1");
  let losesReplyTo = null;
  client.on("data", (bytes) => {
    // A client may send its login in the same packet.
    const [request, command] = bytes.toString("latin1").match(/RATELIMIT\.(\w+).*/s) ?? [];
    if (unanswered.has(request)) {
      console.log(`resent ${command}`);
    } else if (command && unanswered.size < count) {
      unanswered.add(request);
      losesReplyTo = command;
    }
    server.write(bytes);
  });
  server.on("data", (bytes) => {
    if (!losesReplyTo) return client.write(bytes);
    console.log(`dropped ${losesReplyTo}`);
    server.destroy();
    client.destroy();
  });
  client.on("error", () => {}).on("close", () => server.destroy());
  server.on("error", () => {}).on("close", () => client.end());
});
proxy.listen(0, "127.0.0.1", () => console.log(String(proxy.address().port)));
