# Traefik in front of a site on port 3000, with hotkvd deciding on each request.
# hotkv.toml in this folder is the other half.

http:
  routers:
    site:
      entryPoints: [web]
      rule: PathPrefix(`/`)
      middlewares:
        # Behind a CDN, turn on this line and the middleware that it names, and set client_ip in hotkv.toml.
        #- only-cdn
        - hotkv
      service: site
    hotkvd:
      entryPoints: [hotkvd]
      rule: PathPrefix(`/gate/`)
      middlewares: [hotkv-cors]
      service: hotkvd

  middlewares:
    hotkv:
      # A denial goes to the visitor as it is. Traefik cannot add the gate's headers to the site's own responses.
      forwardAuth:
        # forwardAuth waits 30 s for an answer, and has no setting for that. A service has one, so the call goes through
        # the entry point, router and service that are named hotkvd.
        address: http://127.0.0.1:9381/gate/site
        # Traefik then sets X-Forwarded-For, -Method, -Uri and -Host itself, whatever the visitor sent.
        trustForwardHeader: false
        # The site sends it to /v1/finish. Traefik drops a visitor's own.
        authResponseHeaders: [X-RateLimit-Ticket]
    # Lets a script on another site read a denial. If its requests carry cookies, see docs/rules.md.
    hotkv-cors:
      headers:
        customResponseHeaders:
          Access-Control-Allow-Origin: "*"
          Access-Control-Expose-Headers: >-
            Retry-After, RateLimit, RateLimit-Policy, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset
    # The CDN's networks. Anyone else could forge its header, and gets 403.
    #only-cdn:
      #ipAllowList:
        #sourceRange: [198.51.100.0/24]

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
      # Just above the gate's deadline, which is 1 s unless hotkv.toml sets another, plus any max_wait.
      # Then the request gets 504.
      forwardingTimeouts:
        dialTimeout: 1200ms
        responseHeaderTimeout: 1200ms
