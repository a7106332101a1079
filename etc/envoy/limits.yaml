# The limits, in the format of envoyproxy/ratelimit. envoy.yaml makes the descriptors.
domain: site
descriptors:
  # Each address.
  - key: remote_address
    rate_limit:
      unit: minute
      requests_per_unit: 100

  # Each API key.
  - key: api_key
    rate_limit:
      unit: day
      requests_per_unit: 10000
