resources: [apps.yaml]
