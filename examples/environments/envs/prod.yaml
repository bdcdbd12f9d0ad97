environment: prod
cluster: in-cluster
replicas: 3
