# Traefik in front of a site on port 3000, with hotkvd deciding on each request.
# hotkv.toml in this folder is the other half.

http:
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [hotkv]
      service: site

  middlewares:
    hotkv:
      # A denial goes to the visitor as it is. Traefik cannot add the gate's headers to the site's own responses.
      forwardAuth:
        address: http://127.0.0.1:9380/gate/site
        # X-Forwarded-For is then the address that Traefik heard from, whatever the visitor sent.
        trustForwardHeader: false
        maxResponseBodySize: 4096

  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
