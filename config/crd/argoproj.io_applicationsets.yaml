---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: applicationsets.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: ApplicationSet
    listKind: ApplicationSetList
    plural: applicationsets
    shortNames:
    - appset
    - appsets
    singular: applicationset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.resourcesCount
      name: Apps
      type: integer
    - jsonPath: .status.health.status
      name: Health
      type: string
    - jsonPath: .status.health.message
      name: Message
      priority: 10
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ApplicationSet makes one Application from its template for each
          row that its generators give.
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
            description: ApplicationSetSpec holds the generators, the template, and
              how children are kept.
            properties:
              applyNestedSelectors:
                description: 'ApplyNestedSelectors is ignored: nested selectors always
                  apply.'
                type: boolean
              generators:
                items:
                  description: |-
                    Generator gives rows of parameters. Unknown keys are kept, so that the
                    controller can name them in an error.
                  properties:
                    clusterDecisionResource:
                      description: ClusterDecisionGenerator gives the clusters that
                        another resource's status lists.
                      properties:
                        configMapRef:
                          type: string
                        labelSelector:
                          description: |-
                            A label selector is a label query over a set of resources. The result of matchLabels and
                            matchExpressions are ANDed. An empty label selector matches all objects. A null
                            label selector matches no objects.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        name:
                          type: string
                        requeueAfterSeconds:
                          format: int64
                          type: integer
                        template:
                          description: |-
                            Template overrides the set's template, field by field. Its schema is left
                            out, which keeps the CRD small enough for a client-side kubectl apply.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          additionalProperties:
                            type: string
                          type: object
                      required:
                      - configMapRef
                      type: object
                    clusters:
                      description: ClusterGenerator gives the registered clusters.
                      properties:
                        flatList:
                          description: FlatList gives one row, which lists the clusters.
                          type: boolean
                        selector:
                          description: |-
                            A label selector is a label query over a set of resources. The result of matchLabels and
                            matchExpressions are ANDed. An empty label selector matches all objects. A null
                            label selector matches no objects.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        template:
                          description: |-
                            Template overrides the set's template, field by field. Its schema is left
                            out, which keeps the CRD small enough for a client-side kubectl apply.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    git:
                      description: GitGenerator gives a repository's directories,
                        or the contents of its files.
                      properties:
                        directories:
                          items:
                            description: GitPathPattern includes or excludes paths.
                              Any exclusion beats any inclusion.
                            properties:
                              exclude:
                                type: boolean
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          type: array
                        files:
                          items:
                            description: GitPathPattern includes or excludes paths.
                              Any exclusion beats any inclusion.
                            properties:
                              exclude:
                                type: boolean
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          type: array
                        pathParamPrefix:
                          type: string
                        repoURL:
                          type: string
                        requeueAfterSeconds:
                          format: int64
                          type: integer
                        revision:
                          type: string
                        template:
                          description: |-
                            Template overrides the set's template, field by field. Its schema is left
                            out, which keeps the CRD small enough for a client-side kubectl apply.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          additionalProperties:
                            type: string
                          type: object
                      required:
                      - repoURL
                      - revision
                      type: object
                    list:
                      description: ListGenerator gives its elements.
                      properties:
                        elements:
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        elementsYaml:
                          description: ElementsYaml holds more elements, as a YAML
                            list.
                          type: string
                        template:
                          description: |-
                            Template overrides the set's template, field by field. Its schema is left
                            out, which keeps the CRD small enough for a client-side kubectl apply.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    matrix:
                      description: MatrixGenerator gives every combination of its
                        generators' rows.
                      properties:
                        generators:
                          description: Generators may nest to any depth, which a CRD's
                            schema cannot express.
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          description: |-
                            Template overrides the set's template, field by field. Its schema is left
                            out, which keeps the CRD small enough for a client-side kubectl apply.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - generators
                      type: object
                    merge:
                      description: MergeGenerator gives the first generator's rows,
                        overridden by later rows with equal keys.
                      properties:
                        generators:
                          description: Generators may nest to any depth, which a CRD's
                            schema cannot express.
                          x-kubernetes-preserve-unknown-fields: true
                        mergeKeys:
                          items:
                            type: string
                          type: array
                        template:
                          description: |-
                            Template overrides the set's template, field by field. Its schema is left
                            out, which keeps the CRD small enough for a client-side kubectl apply.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - generators
                      - mergeKeys
                      type: object
                    plugin:
                      description: PluginGenerator asks an HTTP service for rows.
                      properties:
                        configMapRef:
                          description: PluginConfigMapRef names the ConfigMap that
                            describes a plugin.
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        input:
                          description: PluginInput is sent to a plugin.
                          properties:
                            parameters:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        requeueAfterSeconds:
                          format: int64
                          type: integer
                        template:
                          description: |-
                            Template overrides the set's template, field by field. Its schema is left
                            out, which keeps the CRD small enough for a client-side kubectl apply.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          additionalProperties:
                            type: string
                          type: object
                      required:
                      - configMapRef
                      type: object
                    pullRequest:
                      description: PullRequestGenerator gives a repository's pull
                        requests.
                      properties:
                        azuredevops:
                          description: PullRequestAzureDevOps is a repository of Azure
                            DevOps.
                          properties:
                            api:
                              type: string
                            labels:
                              items:
                                type: string
                              type: array
                            organization:
                              type: string
                            project:
                              type: string
                            repo:
                              type: string
                            tokenRef:
                              description: SecretRef is a key of a Secret in the set's
                                namespace.
                              properties:
                                key:
                                  type: string
                                secretName:
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                          required:
                          - organization
                          - project
                          - repo
                          type: object
                        bitbucket:
                          description: PullRequestBitbucket is a repository of Bitbucket
                            Cloud.
                          properties:
                            api:
                              type: string
                            basicAuth:
                              description: BasicAuth is a user and a password.
                              properties:
                                passwordRef:
                                  description: SecretRef is a key of a Secret in the
                                    set's namespace.
                                  properties:
                                    key:
                                      type: string
                                    secretName:
                                      type: string
                                  required:
                                  - key
                                  - secretName
                                  type: object
                                username:
                                  type: string
                              required:
                              - passwordRef
                              - username
                              type: object
                            bearerToken:
                              description: BearerToken is a token, which goes before
                                a password.
                              properties:
                                tokenRef:
                                  description: SecretRef is a key of a Secret in the
                                    set's namespace.
                                  properties:
                                    key:
                                      type: string
                                    secretName:
                                      type: string
                                  required:
                                  - key
                                  - secretName
                                  type: object
                              required:
                              - tokenRef
                              type: object
                            owner:
                              type: string
                            repo:
                              type: string
                          required:
                          - owner
                          - repo
                          type: object
                        bitbucketServer:
                          description: PullRequestBitbucketServer is a repository
                            of Bitbucket Server or Data Center.
                          properties:
                            api:
                              type: string
                            basicAuth:
                              description: BasicAuth is a user and a password.
                              properties:
                                passwordRef:
                                  description: SecretRef is a key of a Secret in the
                                    set's namespace.
                                  properties:
                                    key:
                                      type: string
                                    secretName:
                                      type: string
                                  required:
                                  - key
                                  - secretName
                                  type: object
                                username:
                                  type: string
                              required:
                              - passwordRef
                              - username
                              type: object
                            bearerToken:
                              description: BearerToken is a token, which goes before
                                a password.
                              properties:
                                tokenRef:
                                  description: SecretRef is a key of a Secret in the
                                    set's namespace.
                                  properties:
                                    key:
                                      type: string
                                    secretName:
                                      type: string
                                  required:
                                  - key
                                  - secretName
                                  type: object
                              required:
                              - tokenRef
                              type: object
                            caRef:
                              description: ConfigMapKeyRef is a key of a ConfigMap
                                in the set's namespace.
                              properties:
                                configMapName:
                                  type: string
                                key:
                                  type: string
                              required:
                              - configMapName
                              - key
                              type: object
                            insecure:
                              type: boolean
                            project:
                              type: string
                            repo:
                              type: string
                          required:
                          - api
                          - project
                          - repo
                          type: object
                        continueOnRepoNotFoundError:
                          type: boolean
                        filters:
                          items:
                            description: PullRequestFilter keeps the pull requests
                              that meet all of its conditions.
                            properties:
                              branchMatch:
                                type: string
                              targetBranchMatch:
                                type: string
                              titleMatch:
                                type: string
                            type: object
                          type: array
                        gitea:
                          description: PullRequestGitea is a Gitea repository.
                          properties:
                            api:
                              type: string
                            insecure:
                              type: boolean
                            labels:
                              items:
                                type: string
                              type: array
                            owner:
                              type: string
                            repo:
                              type: string
                            tokenRef:
                              description: SecretRef is a key of a Secret in the set's
                                namespace.
                              properties:
                                key:
                                  type: string
                                secretName:
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                          required:
                          - api
                          - owner
                          - repo
                          type: object
                        github:
                          description: PullRequestGitHub is a GitHub repository.
                          properties:
                            api:
                              type: string
                            appSecretName:
                              type: string
                            labels:
                              items:
                                type: string
                              type: array
                            owner:
                              type: string
                            repo:
                              type: string
                            tokenRef:
                              description: SecretRef is a key of a Secret in the set's
                                namespace.
                              properties:
                                key:
                                  type: string
                                secretName:
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                          required:
                          - owner
                          - repo
                          type: object
                        gitlab:
                          description: PullRequestGitLab is a GitLab project.
                          properties:
                            api:
                              type: string
                            caRef:
                              description: ConfigMapKeyRef is a key of a ConfigMap
                                in the set's namespace.
                              properties:
                                configMapName:
                                  type: string
                                key:
                                  type: string
                              required:
                              - configMapName
                              - key
                              type: object
                            insecure:
                              type: boolean
                            labels:
                              items:
                                type: string
                              type: array
                            project:
                              type: string
                            pullRequestState:
                              type: string
                            tokenRef:
                              description: SecretRef is a key of a Secret in the set's
                                namespace.
                              properties:
                                key:
                                  type: string
                                secretName:
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                          required:
                          - project
                          type: object
                        requeueAfterSeconds:
                          format: int64
                          type: integer
                        template:
                          description: |-
                            Template overrides the set's template, field by field. Its schema is left
                            out, which keeps the CRD small enough for a client-side kubectl apply.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    scmProvider:
                      description: SCMProviderGenerator gives an organisation's repositories
                        and branches.
                      properties:
                        awsCodeCommit:
                          description: SCMProviderAWSCodeCommit is the repositories
                            of an AWS account in one region.
                          properties:
                            allBranches:
                              type: boolean
                            region:
                              type: string
                            role:
                              description: Role is assumed with the controller's own
                                credentials.
                              type: string
                            tagFilters:
                              items:
                                description: TagFilter matches a tag. A repository
                                  needs every key, each with any of the values that
                                  are given for it.
                                properties:
                                  key:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - key
                                type: object
                              type: array
                          type: object
                        azureDevOps:
                          description: SCMProviderAzureDevOps is a project of Azure
                            DevOps.
                          properties:
                            accessTokenRef:
                              description: SecretRef is a key of a Secret in the set's
                                namespace.
                              properties:
                                key:
                                  type: string
                                secretName:
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                            allBranches:
                              type: boolean
                            api:
                              type: string
                            organization:
                              type: string
                            teamProject:
                              type: string
                          required:
                          - accessTokenRef
                          - organization
                          - teamProject
                          type: object
                        bitbucket:
                          description: SCMProviderBitbucket is a workspace of Bitbucket
                            Cloud.
                          properties:
                            allBranches:
                              type: boolean
                            appPasswordRef:
                              description: SecretRef is a key of a Secret in the set's
                                namespace.
                              properties:
                                key:
                                  type: string
                                secretName:
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                            owner:
                              type: string
                            user:
                              type: string
                          required:
                          - appPasswordRef
                          - owner
                          - user
                          type: object
                        bitbucketServer:
                          description: SCMProviderBitbucketServer is a project of
                            Bitbucket Server or Data Center.
                          properties:
                            allBranches:
                              type: boolean
                            api:
                              type: string
                            basicAuth:
                              description: BasicAuth is a user and a password.
                              properties:
                                passwordRef:
                                  description: SecretRef is a key of a Secret in the
                                    set's namespace.
                                  properties:
                                    key:
                                      type: string
                                    secretName:
                                      type: string
                                  required:
                                  - key
                                  - secretName
                                  type: object
                                username:
                                  type: string
                              required:
                              - passwordRef
                              - username
                              type: object
                            bearerToken:
                              description: BearerToken is a token, which goes before
                                a password.
                              properties:
                                tokenRef:
                                  description: SecretRef is a key of a Secret in the
                                    set's namespace.
                                  properties:
                                    key:
                                      type: string
                                    secretName:
                                      type: string
                                  required:
                                  - key
                                  - secretName
                                  type: object
                              required:
                              - tokenRef
                              type: object
                            caRef:
                              description: ConfigMapKeyRef is a key of a ConfigMap
                                in the set's namespace.
                              properties:
                                configMapName:
                                  type: string
                                key:
                                  type: string
                              required:
                              - configMapName
                              - key
                              type: object
                            insecure:
                              type: boolean
                            project:
                              type: string
                          required:
                          - api
                          - project
                          type: object
                        cloneProtocol:
                          type: string
                        filters:
                          items:
                            description: SCMProviderFilter keeps the repositories
                              and branches that meet all of its conditions.
                            properties:
                              branchMatch:
                                type: string
                              labelMatch:
                                type: string
                              pathsDoNotExist:
                                items:
                                  type: string
                                type: array
                              pathsExist:
                                items:
                                  type: string
                                type: array
                              repositoryMatch:
                                type: string
                            type: object
                          type: array
                        gitea:
                          description: SCMProviderGitea is a Gitea owner.
                          properties:
                            allBranches:
                              type: boolean
                            api:
                              type: string
                            excludeArchivedRepos:
                              type: boolean
                            insecure:
                              type: boolean
                            owner:
                              type: string
                            tokenRef:
                              description: SecretRef is a key of a Secret in the set's
                                namespace.
                              properties:
                                key:
                                  type: string
                                secretName:
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                          required:
                          - api
                          - owner
                          type: object
                        github:
                          description: SCMProviderGitHub is a GitHub organisation.
                          properties:
                            allBranches:
                              type: boolean
                            api:
                              type: string
                            appSecretName:
                              type: string
                            excludeArchivedRepos:
                              type: boolean
                            organization:
                              type: string
                            tokenRef:
                              description: SecretRef is a key of a Secret in the set's
                                namespace.
                              properties:
                                key:
                                  type: string
                                secretName:
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                          required:
                          - organization
                          type: object
                        gitlab:
                          description: SCMProviderGitLab is a GitLab group.
                          properties:
                            allBranches:
                              type: boolean
                            api:
                              type: string
                            caRef:
                              description: ConfigMapKeyRef is a key of a ConfigMap
                                in the set's namespace.
                              properties:
                                configMapName:
                                  type: string
                                key:
                                  type: string
                              required:
                              - configMapName
                              - key
                              type: object
                            group:
                              type: string
                            includeArchivedRepos:
                              type: boolean
                            includeSharedProjects:
                              type: boolean
                            includeSubgroups:
                              type: boolean
                            insecure:
                              type: boolean
                            tokenRef:
                              description: SecretRef is a key of a Secret in the set's
                                namespace.
                              properties:
                                key:
                                  type: string
                                secretName:
                                  type: string
                              required:
                              - key
                              - secretName
                              type: object
                            topic:
                              type: string
                          required:
                          - group
                          type: object
                        requeueAfterSeconds:
                          format: int64
                          type: integer
                        template:
                          description: |-
                            Template overrides the set's template, field by field. Its schema is left
                            out, which keeps the CRD small enough for a client-side kubectl apply.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    selector:
                      description: Selector keeps only the rows that match.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              goTemplate:
                description: GoTemplate selects Go templates in place of plain {{name}}
                  tags.
                type: boolean
              goTemplateOptions:
                items:
                  type: string
                type: array
              ignoreApplicationDifferences:
                items:
                  description: IgnoreApplicationDifferences names fields of the children
                    that a set leaves alone.
                  properties:
                    jqPathExpressions:
                      items:
                        type: string
                      type: array
                    jsonPointers:
                      items:
                        type: string
                      type: array
                    name:
                      description: Name is one child. Empty means all.
                      type: string
                  type: object
                type: array
              preservedFields:
                description: PreservedFields are keys whose live values a set leaves
                  alone.
                properties:
                  annotations:
                    items:
                      type: string
                    type: array
                  labels:
                    items:
                      type: string
                    type: array
                type: object
              strategy:
                description: ApplicationSetStrategy orders the syncs of the children.
                properties:
                  deletionOrder:
                    description: DeletionOrder is AllAtOnce, the default, or Reverse.
                    type: string
                  rollingSync:
                    description: RollingSync syncs children step by step.
                    properties:
                      steps:
                        items:
                          description: RolloutStep selects children by their labels.
                          properties:
                            matchExpressions:
                              items:
                                description: RolloutExpression tests one label with
                                  In or NotIn.
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                type: object
                              type: array
                            maxUpdate:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                          type: object
                        type: array
                    type: object
                  type:
                    description: Type is AllAtOnce, the default, or RollingSync.
                    type: string
                type: object
              syncPolicy:
                description: ApplicationSetSyncPolicy limits what a set does to its
                  children.
                properties:
                  applicationsSync:
                    description: ApplicationsSyncPolicy says what a set may do to
                      its children besides creating them.
                    enum:
                    - sync
                    - create-only
                    - create-update
                    - create-delete
                    type: string
                  preserveResourcesOnDeletion:
                    description: PreserveResourcesOnDeletion leaves the resources
                      finalizer off the children.
                    type: boolean
                type: object
              template:
                description: ApplicationSetTemplate is an Application whose strings
                  are templates.
                properties:
                  metadata:
                    description: TemplateMetadata is the metadata that a template
                      may set.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      finalizers:
                        items:
                          type: string
                        type: array
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      name:
                        type: string
                      namespace:
                        type: string
                    type: object
                  spec:
                    description: ApplicationSpec says what to deploy, where, and when.
                    properties:
                      destination:
                        description: ApplicationDestination is a cluster, by server
                          or by name, and a namespace.
                        properties:
                          name:
                            type: string
                          namespace:
                            description: Namespace is given to namespaced objects
                              that have none.
                            type: string
                          server:
                            type: string
                        type: object
                      ignoreDifferences:
                        items:
                          description: ResourceIgnoreDifferences names fields that
                            do not make an object OutOfSync.
                          properties:
                            group:
                              type: string
                            jqPathExpressions:
                              items:
                                type: string
                              type: array
                            jsonPointers:
                              items:
                                type: string
                              type: array
                            kind:
                              type: string
                            managedFieldsManagers:
                              items:
                                type: string
                              type: array
                            name:
                              type: string
                            namespace:
                              type: string
                          required:
                          - kind
                          type: object
                        type: array
                      info:
                        items:
                          description: Info is a note for people.
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        type: array
                      project:
                        description: Project is the AppProject whose rules apply.
                          Empty means "default".
                        type: string
                      revisionHistoryLimit:
                        description: RevisionHistoryLimit is the number of history
                          entries kept, 10 by default.
                        format: int64
                        type: integer
                      source:
                        description: ApplicationSource is a git folder, chart or OCI
                          artifact, and how to render it.
                        properties:
                          chart:
                            type: string
                          directory:
                            description: ApplicationSourceDirectory selects plain
                              manifests and Jsonnet files.
                            properties:
                              exclude:
                                type: string
                              include:
                                type: string
                              jsonnet:
                                description: ApplicationSourceJsonnet holds the inputs
                                  of Jsonnet files.
                                properties:
                                  extVars:
                                    items:
                                      description: JsonnetVar is a string, or Jsonnet
                                        code.
                                      properties:
                                        code:
                                          type: boolean
                                        name:
                                          type: string
                                        value:
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    type: array
                                  libs:
                                    items:
                                      type: string
                                    type: array
                                  tlas:
                                    items:
                                      description: JsonnetVar is a string, or Jsonnet
                                        code.
                                      properties:
                                        code:
                                          type: boolean
                                        name:
                                          type: string
                                        value:
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    type: array
                                type: object
                              recurse:
                                type: boolean
                            type: object
                          helm:
                            description: ApplicationSourceHelm holds a chart's values
                              and options.
                            properties:
                              apiVersions:
                                items:
                                  type: string
                                type: array
                              fileParameters:
                                items:
                                  description: HelmFileParameter is one --set-file.
                                  properties:
                                    name:
                                      type: string
                                    path:
                                      type: string
                                  type: object
                                type: array
                              ignoreMissingValueFiles:
                                type: boolean
                              kubeVersion:
                                type: string
                              namespace:
                                type: string
                              parameters:
                                items:
                                  description: HelmParameter is one --set or --set-string.
                                  properties:
                                    forceString:
                                      type: boolean
                                    name:
                                      type: string
                                    value:
                                      type: string
                                  type: object
                                type: array
                              passCredentials:
                                type: boolean
                              releaseName:
                                type: string
                              skipCrds:
                                type: boolean
                              skipSchemaValidation:
                                type: boolean
                              skipTests:
                                type: boolean
                              valueFiles:
                                items:
                                  type: string
                                type: array
                              values:
                                type: string
                              valuesObject:
                                description: ValuesObject takes the place of values.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              version:
                                type: string
                            type: object
                          kustomize:
                            description: ApplicationSourceKustomize holds edits to
                              the folder's kustomization.
                            properties:
                              apiVersions:
                                items:
                                  type: string
                                type: array
                              commonAnnotations:
                                additionalProperties:
                                  type: string
                                type: object
                              commonAnnotationsEnvsubst:
                                type: boolean
                              commonLabels:
                                additionalProperties:
                                  type: string
                                type: object
                              components:
                                items:
                                  type: string
                                type: array
                              forceCommonAnnotations:
                                type: boolean
                              forceCommonLabels:
                                type: boolean
                              ignoreMissingComponents:
                                type: boolean
                              images:
                                items:
                                  type: string
                                type: array
                              kubeVersion:
                                type: string
                              labelIncludeTemplates:
                                type: boolean
                              labelWithoutSelector:
                                type: boolean
                              namePrefix:
                                type: string
                              nameSuffix:
                                type: string
                              namespace:
                                type: string
                              patches:
                                items:
                                  description: KustomizePatch is an entry of a kustomization's
                                    patches.
                                  properties:
                                    options:
                                      additionalProperties:
                                        type: boolean
                                      type: object
                                    patch:
                                      type: string
                                    path:
                                      type: string
                                    target:
                                      description: KustomizeSelector picks the objects
                                        to patch.
                                      properties:
                                        annotationSelector:
                                          type: string
                                        group:
                                          type: string
                                        kind:
                                          type: string
                                        labelSelector:
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        version:
                                          type: string
                                      type: object
                                  type: object
                                type: array
                              replicas:
                                items:
                                  description: KustomizeReplica sets a workload's
                                    replicas.
                                  properties:
                                    count:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                    name:
                                      type: string
                                  required:
                                  - count
                                  - name
                                  type: object
                                type: array
                              version:
                                type: string
                            type: object
                          name:
                            type: string
                          path:
                            type: string
                          plugin:
                            description: ApplicationSourcePlugin names a config management
                              plugin. Flotilla runs none.
                            properties:
                              env:
                                items:
                                  description: EnvEntry is an environment variable.
                                  properties:
                                    name:
                                      type: string
                                    value:
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                              name:
                                type: string
                              parameters:
                                items:
                                  description: PluginParameter is a string, map or
                                    list for a plugin.
                                  properties:
                                    array:
                                      items:
                                        type: string
                                      type: array
                                    map:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    name:
                                      type: string
                                    string:
                                      type: string
                                  type: object
                                type: array
                            type: object
                          ref:
                            description: Ref lets other sources read this one's files
                              as $ref/path.
                            type: string
                          repoURL:
                            type: string
                          tagPrefix:
                            type: string
                          targetRevision:
                            description: TargetRevision is a branch, tag, commit,
                              version or range. Empty means HEAD.
                            type: string
                        required:
                        - repoURL
                        type: object
                      sourceHydrator:
                        description: SourceHydrator asks for rendered manifests to
                          be committed. Flotilla does not do this.
                        properties:
                          drySource:
                            description: DrySource is what a hydrator renders.
                            properties:
                              directory:
                                description: ApplicationSourceDirectory selects plain
                                  manifests and Jsonnet files.
                                properties:
                                  exclude:
                                    type: string
                                  include:
                                    type: string
                                  jsonnet:
                                    description: ApplicationSourceJsonnet holds the
                                      inputs of Jsonnet files.
                                    properties:
                                      extVars:
                                        items:
                                          description: JsonnetVar is a string, or
                                            Jsonnet code.
                                          properties:
                                            code:
                                              type: boolean
                                            name:
                                              type: string
                                            value:
                                              type: string
                                          required:
                                          - name
                                          - value
                                          type: object
                                        type: array
                                      libs:
                                        items:
                                          type: string
                                        type: array
                                      tlas:
                                        items:
                                          description: JsonnetVar is a string, or
                                            Jsonnet code.
                                          properties:
                                            code:
                                              type: boolean
                                            name:
                                              type: string
                                            value:
                                              type: string
                                          required:
                                          - name
                                          - value
                                          type: object
                                        type: array
                                    type: object
                                  recurse:
                                    type: boolean
                                type: object
                              helm:
                                description: ApplicationSourceHelm holds a chart's
                                  values and options.
                                properties:
                                  apiVersions:
                                    items:
                                      type: string
                                    type: array
                                  fileParameters:
                                    items:
                                      description: HelmFileParameter is one --set-file.
                                      properties:
                                        name:
                                          type: string
                                        path:
                                          type: string
                                      type: object
                                    type: array
                                  ignoreMissingValueFiles:
                                    type: boolean
                                  kubeVersion:
                                    type: string
                                  namespace:
                                    type: string
                                  parameters:
                                    items:
                                      description: HelmParameter is one --set or --set-string.
                                      properties:
                                        forceString:
                                          type: boolean
                                        name:
                                          type: string
                                        value:
                                          type: string
                                      type: object
                                    type: array
                                  passCredentials:
                                    type: boolean
                                  releaseName:
                                    type: string
                                  skipCrds:
                                    type: boolean
                                  skipSchemaValidation:
                                    type: boolean
                                  skipTests:
                                    type: boolean
                                  valueFiles:
                                    items:
                                      type: string
                                    type: array
                                  values:
                                    type: string
                                  valuesObject:
                                    description: ValuesObject takes the place of values.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  version:
                                    type: string
                                type: object
                              kustomize:
                                description: ApplicationSourceKustomize holds edits
                                  to the folder's kustomization.
                                properties:
                                  apiVersions:
                                    items:
                                      type: string
                                    type: array
                                  commonAnnotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  commonAnnotationsEnvsubst:
                                    type: boolean
                                  commonLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  components:
                                    items:
                                      type: string
                                    type: array
                                  forceCommonAnnotations:
                                    type: boolean
                                  forceCommonLabels:
                                    type: boolean
                                  ignoreMissingComponents:
                                    type: boolean
                                  images:
                                    items:
                                      type: string
                                    type: array
                                  kubeVersion:
                                    type: string
                                  labelIncludeTemplates:
                                    type: boolean
                                  labelWithoutSelector:
                                    type: boolean
                                  namePrefix:
                                    type: string
                                  nameSuffix:
                                    type: string
                                  namespace:
                                    type: string
                                  patches:
                                    items:
                                      description: KustomizePatch is an entry of a
                                        kustomization's patches.
                                      properties:
                                        options:
                                          additionalProperties:
                                            type: boolean
                                          type: object
                                        patch:
                                          type: string
                                        path:
                                          type: string
                                        target:
                                          description: KustomizeSelector picks the
                                            objects to patch.
                                          properties:
                                            annotationSelector:
                                              type: string
                                            group:
                                              type: string
                                            kind:
                                              type: string
                                            labelSelector:
                                              type: string
                                            name:
                                              type: string
                                            namespace:
                                              type: string
                                            version:
                                              type: string
                                          type: object
                                      type: object
                                    type: array
                                  replicas:
                                    items:
                                      description: KustomizeReplica sets a workload's
                                        replicas.
                                      properties:
                                        count:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                        name:
                                          type: string
                                      required:
                                      - count
                                      - name
                                      type: object
                                    type: array
                                  version:
                                    type: string
                                type: object
                              path:
                                type: string
                              plugin:
                                description: ApplicationSourcePlugin names a config
                                  management plugin. Flotilla runs none.
                                properties:
                                  env:
                                    items:
                                      description: EnvEntry is an environment variable.
                                      properties:
                                        name:
                                          type: string
                                        value:
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    type: array
                                  name:
                                    type: string
                                  parameters:
                                    items:
                                      description: PluginParameter is a string, map
                                        or list for a plugin.
                                      properties:
                                        array:
                                          items:
                                            type: string
                                          type: array
                                        map:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        name:
                                          type: string
                                        string:
                                          type: string
                                      type: object
                                    type: array
                                type: object
                              repoURL:
                                type: string
                              targetRevision:
                                type: string
                            required:
                            - path
                            - repoURL
                            - targetRevision
                            type: object
                          hydrateTo:
                            description: HydrateTo is the branch that hydrated manifests
                              are pushed to.
                            properties:
                              targetBranch:
                                type: string
                            required:
                            - targetBranch
                            type: object
                          syncSource:
                            description: SyncSource is where hydrated manifests are
                              deployed from.
                            properties:
                              path:
                                type: string
                              repoURL:
                                type: string
                              targetBranch:
                                type: string
                            required:
                            - path
                            - targetBranch
                            type: object
                        required:
                        - drySource
                        - syncSource
                        type: object
                      sources:
                        description: Sources are rendered in order, and take the place
                          of source.
                        items:
                          description: ApplicationSource is a git folder, chart or
                            OCI artifact, and how to render it.
                          properties:
                            chart:
                              type: string
                            directory:
                              description: ApplicationSourceDirectory selects plain
                                manifests and Jsonnet files.
                              properties:
                                exclude:
                                  type: string
                                include:
                                  type: string
                                jsonnet:
                                  description: ApplicationSourceJsonnet holds the
                                    inputs of Jsonnet files.
                                  properties:
                                    extVars:
                                      items:
                                        description: JsonnetVar is a string, or Jsonnet
                                          code.
                                        properties:
                                          code:
                                            type: boolean
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    libs:
                                      items:
                                        type: string
                                      type: array
                                    tlas:
                                      items:
                                        description: JsonnetVar is a string, or Jsonnet
                                          code.
                                        properties:
                                          code:
                                            type: boolean
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                  type: object
                                recurse:
                                  type: boolean
                              type: object
                            helm:
                              description: ApplicationSourceHelm holds a chart's values
                                and options.
                              properties:
                                apiVersions:
                                  items:
                                    type: string
                                  type: array
                                fileParameters:
                                  items:
                                    description: HelmFileParameter is one --set-file.
                                    properties:
                                      name:
                                        type: string
                                      path:
                                        type: string
                                    type: object
                                  type: array
                                ignoreMissingValueFiles:
                                  type: boolean
                                kubeVersion:
                                  type: string
                                namespace:
                                  type: string
                                parameters:
                                  items:
                                    description: HelmParameter is one --set or --set-string.
                                    properties:
                                      forceString:
                                        type: boolean
                                      name:
                                        type: string
                                      value:
                                        type: string
                                    type: object
                                  type: array
                                passCredentials:
                                  type: boolean
                                releaseName:
                                  type: string
                                skipCrds:
                                  type: boolean
                                skipSchemaValidation:
                                  type: boolean
                                skipTests:
                                  type: boolean
                                valueFiles:
                                  items:
                                    type: string
                                  type: array
                                values:
                                  type: string
                                valuesObject:
                                  description: ValuesObject takes the place of values.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                version:
                                  type: string
                              type: object
                            kustomize:
                              description: ApplicationSourceKustomize holds edits
                                to the folder's kustomization.
                              properties:
                                apiVersions:
                                  items:
                                    type: string
                                  type: array
                                commonAnnotations:
                                  additionalProperties:
                                    type: string
                                  type: object
                                commonAnnotationsEnvsubst:
                                  type: boolean
                                commonLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                                components:
                                  items:
                                    type: string
                                  type: array
                                forceCommonAnnotations:
                                  type: boolean
                                forceCommonLabels:
                                  type: boolean
                                ignoreMissingComponents:
                                  type: boolean
                                images:
                                  items:
                                    type: string
                                  type: array
                                kubeVersion:
                                  type: string
                                labelIncludeTemplates:
                                  type: boolean
                                labelWithoutSelector:
                                  type: boolean
                                namePrefix:
                                  type: string
                                nameSuffix:
                                  type: string
                                namespace:
                                  type: string
                                patches:
                                  items:
                                    description: KustomizePatch is an entry of a kustomization's
                                      patches.
                                    properties:
                                      options:
                                        additionalProperties:
                                          type: boolean
                                        type: object
                                      patch:
                                        type: string
                                      path:
                                        type: string
                                      target:
                                        description: KustomizeSelector picks the objects
                                          to patch.
                                        properties:
                                          annotationSelector:
                                            type: string
                                          group:
                                            type: string
                                          kind:
                                            type: string
                                          labelSelector:
                                            type: string
                                          name:
                                            type: string
                                          namespace:
                                            type: string
                                          version:
                                            type: string
                                        type: object
                                    type: object
                                  type: array
                                replicas:
                                  items:
                                    description: KustomizeReplica sets a workload's
                                      replicas.
                                    properties:
                                      count:
                                        anyOf:
                                        - type: integer
                                        - type: string
                                        x-kubernetes-int-or-string: true
                                      name:
                                        type: string
                                    required:
                                    - count
                                    - name
                                    type: object
                                  type: array
                                version:
                                  type: string
                              type: object
                            name:
                              type: string
                            path:
                              type: string
                            plugin:
                              description: ApplicationSourcePlugin names a config
                                management plugin. Flotilla runs none.
                              properties:
                                env:
                                  items:
                                    description: EnvEntry is an environment variable.
                                    properties:
                                      name:
                                        type: string
                                      value:
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                name:
                                  type: string
                                parameters:
                                  items:
                                    description: PluginParameter is a string, map
                                      or list for a plugin.
                                    properties:
                                      array:
                                        items:
                                          type: string
                                        type: array
                                      map:
                                        additionalProperties:
                                          type: string
                                        type: object
                                      name:
                                        type: string
                                      string:
                                        type: string
                                    type: object
                                  type: array
                              type: object
                            ref:
                              description: Ref lets other sources read this one's
                                files as $ref/path.
                              type: string
                            repoURL:
                              type: string
                            tagPrefix:
                              type: string
                            targetRevision:
                              description: TargetRevision is a branch, tag, commit,
                                version or range. Empty means HEAD.
                              type: string
                          required:
                          - repoURL
                          type: object
                        type: array
                      syncPolicy:
                        description: SyncPolicy says when and how an Application is
                          synced.
                        properties:
                          automated:
                            description: SyncPolicyAutomated syncs an Application
                              whenever its sources change.
                            properties:
                              allowEmpty:
                                description: AllowEmpty permits a sync that prunes
                                  every object.
                                type: boolean
                              enabled:
                                description: Enabled turns automated syncs off when
                                  it is false.
                                type: boolean
                              prune:
                                description: Prune deletes objects that have left
                                  the sources.
                                type: boolean
                              selfHeal:
                                description: SelfHeal undoes edits made in the cluster.
                                type: boolean
                            type: object
                          managedNamespaceMetadata:
                            description: ManagedNamespaceMetadata is put on the namespace
                              that CreateNamespace makes.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          retry:
                            description: RetryStrategy says how a failed sync is tried
                              again.
                            properties:
                              backoff:
                                description: Backoff spaces retries out. A duration
                                  without a unit is in seconds.
                                properties:
                                  duration:
                                    type: string
                                  factor:
                                    format: int64
                                    type: integer
                                  maxDuration:
                                    type: string
                                type: object
                              limit:
                                description: Limit is the number of retries. A negative
                                  number means no limit.
                                format: int64
                                type: integer
                              refresh:
                                description: Refresh makes each retry use the newest
                                  revision.
                                type: boolean
                            type: object
                          syncOptions:
                            description: SyncOptions are Key=value pairs, such as
                              CreateNamespace=true.
                            items:
                              type: string
                            type: array
                        type: object
                    required:
                    - destination
                    type: object
                required:
                - metadata
                - spec
                type: object
              templatePatch:
                description: TemplatePatch is rendered for each row, and patches that
                  row's Application.
                type: string
            required:
            - generators
            - template
            type: object
          status:
            description: ApplicationSetStatus is what the controller last saw and
              did.
            properties:
              applicationStatus:
                items:
                  description: RolloutStatus is one child's place in a RollingSync.
                  properties:
                    application:
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    status:
                      type: string
                    step:
                      type: string
                    targetRevisions:
                      items:
                        type: string
                      type: array
                  required:
                  - application
                  - message
                  - status
                  - step
                  type: object
                type: array
              conditions:
                items:
                  description: ApplicationSetCondition is one aspect of a set's state.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              health:
                description: HealthStatus is a health status and its reason.
                properties:
                  message:
                    type: string
                  status:
                    description: HealthStatusCode says whether something works.
                    type: string
                type: object
              resources:
                description: Resources lists the first 5,000 children by name.
                items:
                  description: ResourceStatus is the state of one object.
                  properties:
                    group:
                      type: string
                    health:
                      description: HealthStatus is a health status and its reason.
                      properties:
                        message:
                          type: string
                        status:
                          description: HealthStatusCode says whether something works.
                          type: string
                      type: object
                    hook:
                      type: boolean
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    requiresDeletionConfirmation:
                      type: boolean
                    requiresPruning:
                      type: boolean
                    status:
                      description: SyncStatusCode says whether the cluster matches
                        the sources.
                      type: string
                    syncWave:
                      format: int64
                      type: integer
                    version:
                      type: string
                  type: object
                type: array
              resourcesCount:
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
