#pragma once

#include <uv.h>

#include <memory>

namespace hotkv {

// Owns a libuv handle. Closing is asynchronous, so the memory outlives the owner, with `data` cleared: a callback that
// libuv still has to make finds null there.
template <typename Uv>
struct CloseHandle {
  void operator()(Uv* uv) const {
    auto* handle = reinterpret_cast<uv_handle_t*>(uv);
    handle->data = nullptr;
    uv_close(handle, [](uv_handle_t* closed) { delete reinterpret_cast<Uv*>(closed); });
  }
};

template <typename Uv>
using Handle = std::unique_ptr<Uv, CloseHandle<Uv>>;

// Either kind of stream.
union Socket {
  uv_handle_t handle;
  uv_stream_t stream;
  uv_tcp_t tcp;
  uv_pipe_t pipe;
};

inline Handle<Socket> MakeSocket(uv_loop_t* loop, uv_handle_type type, void* owner) {
  Handle<Socket> socket(new Socket);
  // Neither can fail: no descriptor is opened yet.
  if (type == UV_TCP) {
    uv_tcp_init(loop, &socket->tcp);
  } else {
    uv_pipe_init(loop, &socket->pipe, 0);
  }
  socket->handle.data = owner;
  return socket;
}

}  // namespace hotkv
