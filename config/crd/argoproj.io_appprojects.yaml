---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: appprojects.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: AppProject
    listKind: AppProjectList
    plural: appprojects
    shortNames:
    - appproj
    - appprojs
    singular: appproject
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.description
      name: Description
      type: string
    - jsonPath: .spec.sourceRepos
      name: Repositories
      priority: 10
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AppProject limits what its Applications may deploy, from where,
          and to where.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: AppProjectSpec holds a project's rules.
            properties:
              clusterResourceBlacklist:
                items:
                  description: ClusterResourceRule matches cluster-scoped objects.
                    An empty name matches any.
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              clusterResourceWhitelist:
                description: ClusterResourceWhitelist lists the permitted cluster-scoped
                  objects. None permits nothing.
                items:
                  description: ClusterResourceRule matches cluster-scoped objects.
                    An empty name matches any.
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              description:
                type: string
              destinationServiceAccounts:
                items:
                  description: DestinationServiceAccount is the identity to sync a
                    destination with.
                  properties:
                    defaultServiceAccount:
                      type: string
                    namespace:
                      type: string
                    server:
                      type: string
                  required:
                  - defaultServiceAccount
                  - server
                  type: object
                type: array
              destinations:
                description: Destinations are globs of the permitted clusters and
                  namespaces. None permits nothing.
                items:
                  description: ApplicationDestination is a cluster, by server or by
                    name, and a namespace.
                  properties:
                    name:
                      type: string
                    namespace:
                      description: Namespace is given to namespaced objects that have
                        none.
                      type: string
                    server:
                      type: string
                  type: object
                type: array
              namespaceResourceBlacklist:
                items:
                  description: |-
                    GroupKind specifies a Group and a Kind, but does not force a version.  This is useful for identifying
                    concepts during lookup stages without having partially valid types
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              namespaceResourceWhitelist:
                description: NamespaceResourceWhitelist permits every kind when absent,
                  and none when empty.
                items:
                  description: |-
                    GroupKind specifies a Group and a Kind, but does not force a version.  This is useful for identifying
                    concepts during lookup stages without having partially valid types
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              orphanedResources:
                description: OrphanedResources asks for a report of objects that no
                  Application owns.
                properties:
                  ignore:
                    items:
                      description: OrphanedResourceKey matches objects to leave out
                        of that report.
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                      type: object
                    type: array
                  warn:
                    type: boolean
                type: object
              permitOnlyProjectScopedClusters:
                type: boolean
              roles:
                description: Roles govern Argo CD's API server alone. Flotilla uses
                  Kubernetes RBAC.
                items:
                  description: ProjectRole is a role of Argo CD's API server.
                  properties:
                    description:
                      type: string
                    groups:
                      items:
                        type: string
                      type: array
                    jwtTokens:
                      items:
                        description: JWTToken records a token that was issued for
                          a role.
                        properties:
                          exp:
                            format: int64
                            type: integer
                          iat:
                            format: int64
                            type: integer
                          id:
                            type: string
                        required:
                        - iat
                        type: object
                      type: array
                    name:
                      type: string
                    policies:
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  type: object
                type: array
              signatureKeys:
                items:
                  description: SignatureKey is a GnuPG key that may sign the target
                    commit.
                  properties:
                    keyID:
                      type: string
                  required:
                  - keyID
                  type: object
                type: array
              sourceIntegrity:
                description: SourceIntegrity asks for sources to be verified.
                properties:
                  git:
                    description: GitIntegrity holds the policies for git repositories.
                    properties:
                      policies:
                        items:
                          description: GitIntegrityPolicy is the check for some repositories.
                          properties:
                            gpg:
                              description: GPGPolicy says which commits must be signed
                                (none, head or strict), and by whom.
                              properties:
                                keys:
                                  items:
                                    type: string
                                  type: array
                                mode:
                                  type: string
                              type: object
                            repos:
                              items:
                                description: GitIntegrityRepo is a glob of repository
                                  URLs.
                                properties:
                                  url:
                                    type: string
                                required:
                                - url
                                type: object
                              type: array
                          type: object
                        type: array
                    type: object
                type: object
              sourceNamespaces:
                description: SourceNamespaces are where, besides the control plane,
                  the project's Applications may live.
                items:
                  type: string
                type: array
              sourceRepos:
                description: SourceRepos are globs of the permitted repositories.
                  None permits nothing.
                items:
                  type: string
                type: array
              syncWindows:
                items:
                  description: SyncWindow allows or denies syncs on a schedule.
                  properties:
                    andOperator:
                      type: boolean
                    applications:
                      items:
                        type: string
                      type: array
                    clusters:
                      items:
                        type: string
                      type: array
                    description:
                      type: string
                    duration:
                      type: string
                    kind:
                      type: string
                    manualSync:
                      type: boolean
                    namespaces:
                      items:
                        type: string
                      type: array
                    schedule:
                      type: string
                    syncOverrun:
                      type: boolean
                    timeZone:
                      type: string
                  type: object
                type: array
            type: object
          status:
            description: AppProjectStatus is kept as Argo CD wrote it.
            properties:
              jwtTokensByRole:
                additionalProperties:
                  description: JWTTokens are the tokens of one role.
                  properties:
                    items:
                      items:
                        description: JWTToken records a token that was issued for
                          a role.
                        properties:
                          exp:
                            format: int64
                            type: integer
                          iat:
                            format: int64
                            type: integer
                          id:
                            type: string
                        required:
                        - iat
                        type: object
                      type: array
                  type: object
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
