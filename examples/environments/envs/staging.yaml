environment: staging
cluster: in-cluster
replicas: 1
