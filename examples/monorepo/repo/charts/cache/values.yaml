image: redis:8
replicas: 1
