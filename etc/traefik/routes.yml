# Traefik in front of a site on port 3000, with hotkvd deciding on each request.
# hotkv.toml in this folder is the other half.

http:
  routers:
    site:
      entryPoints: [web]
      rule: PathPrefix(`/`)
      middlewares: [hotkv]
      service: site
    hotkvd:
      entryPoints: [hotkvd]
      rule: PathPrefix(`/gate/`)
      service: hotkvd

  middlewares:
    hotkv:
      # A denial goes to the visitor as it is. Traefik cannot add the gate's headers to the site's own responses.
      forwardAuth:
        # forwardAuth waits 30 s for an answer, and has no setting for that. A service has one, so the call goes through
        # the entry point, router and service that are named hotkvd.
        address: http://127.0.0.1:9381/gate/site
        # X-Forwarded-For is then the address that Traefik heard from, whatever the visitor sent.
        trustForwardHeader: false

  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
    hotkvd:
      loadBalancer:
        serversTransport: hotkvd
        servers:
          - url: http://127.0.0.1:9380

  serversTransports:
    hotkvd:
      # Just above the gate's deadline, which is 1 s unless hotkv.toml sets another. Then the request gets 504.
      forwardingTimeouts:
        dialTimeout: 1200ms
        responseHeaderTimeout: 1200ms
