mode: single
commandPlane:
  replicas: 1
review:
  enabled: true
  origins: ["https://mirage-review.single.svc:7415"]
