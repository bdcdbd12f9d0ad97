resources: [config.yaml]
