repo:
  namespace: halomark
  api: v2.0
