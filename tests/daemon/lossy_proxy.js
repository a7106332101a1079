// A proxy to the given port on 127.0.0.1. It passes the first RATELIMIT.CHECK on, and closes that connection in place
// of the reply. It prints its own port.
import { connect, createServer } from "node:net";

let hasLostOne = false;

const proxy = createServer((client) => {
  const server = connect(Number(process.argv[2]), "127.0.0.1");
  let losesReply = false;
  client.on("data", (bytes) => {
    if (!hasLostOne && bytes.includes("RATELIMIT.CHECK")) hasLostOne = losesReply = true;
    server.write(bytes);
  });
  server.on("data", (bytes) => (losesReply ? client.destroy() : client.write(bytes)));
  client.on("error", () => {}).on("close", () => server.destroy());
  server.on("error", () => {}).on("close", () => client.end());
});
proxy.listen(0, "127.0.0.1", () => console.log(String(proxy.address().port)));
