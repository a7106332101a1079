# Run from this folder: traefik --configFile=traefik.yml

global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: ":8080"
  # Traefik calls itself here on its way to hotkvd; routes.yml says why.
  hotkvd:
    address: "127.0.0.1:9381"
    forwardedHeaders:
      trustedIPs: [127.0.0.1]

providers:
  file:
    filename: routes.yml
