# Run from this folder: traefik --configFile=traefik.yml

global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: ":8080"

providers:
  file:
    filename: routes.yml
