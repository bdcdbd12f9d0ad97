---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: appssources.flotilla.dev
spec:
  group: flotilla.dev
  names:
    kind: AppsSource
    listKind: AppsSourceList
    plural: appssources
    shortNames:
    - appsrc
    singular: appssource
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.health.status
      name: Health
      type: string
    - jsonPath: .status.resourcesCount
      name: Apps
      type: integer
    - jsonPath: .status.synced
      name: Synced
      type: integer
    - jsonPath: .status.healthy
      name: Healthy
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .status.proposed
      name: Proposed
      type: integer
    - jsonPath: .spec.repoURL
      name: Repository
      priority: 10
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
        description: AppsSource finds the apps in a repository, or in all of an organisation's,
          and makes an Application for each.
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
            description: AppsSourceSpec says where to look, and what the apps have
              in common. Its patterns are doublestar, and relative to path.
            properties:
              allowedProjects:
                description: AllowedProjects are globs of what else a file may choose.
                items:
                  type: string
                type: array
              applicationFiles:
                description: ApplicationFiles match files of whole Applications, by
                  default **/argoapp.yaml.
                items:
                  type: string
                type: array
              applicationFilesOnly:
                description: ApplicationFilesOnly leaves out the folders that have
                  no .argocd-app. It is the default with scmProvider.
                type: boolean
              defaults:
                description: Defaults are settings for all apps, with the keys of
                  .argocd-app.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              environments:
                description: Environments makes each app once for each.
                items:
                  description: Environment is one place where the apps run.
                  properties:
                    defaults:
                      description: Defaults are merged over the source's. No file
                        can change a cluster that they set.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exclude:
                      description: Exclude adds to the source's.
                      items:
                        type: string
                      type: array
                    follows:
                      description: |-
                        Follows names another environment, instead of a revision. Each app then runs the newest commit
                        at which the same app was Synced and Healthy there.
                      type: string
                    include:
                      description: Include replaces the source's.
                      items:
                        type: string
                      type: array
                    name:
                      description: Name also claims the folders of that name for this
                        environment alone.
                      minLength: 1
                      type: string
                    project:
                      description: Project replaces the source's.
                      type: string
                    promotion:
                      description: Promotion adds conditions to follows.
                      properties:
                        manual:
                          description: Manual makes each app wait for flotilla promote.
                          type: boolean
                        soak:
                          description: Soak is how long the app must stay Synced and
                            Healthy in the environment that is followed, such as 30m.
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                      type: object
                    revision:
                      description: Revision replaces the source's.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              exclude:
                description: Exclude beats include.
                items:
                  type: string
                type: array
              ignoreApplicationDifferences:
                description: IgnoreApplicationDifferences names the fields of the
                  Applications that others may edit, as in an ApplicationSet.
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
              include:
                description: Include selects folders and all below them, by default
                  everything.
                items:
                  type: string
                type: array
              namePrefix:
                description: NamePrefix starts the name of every app that is discovered.
                type: string
              order:
                description: Order makes the apps of each entry wait for those of
                  the one before.
                items:
                  type: string
                type: array
              path:
                description: Path is the folder to scan, by default the root.
                type: string
              preservedFields:
                description: PreservedFields names the labels and annotations of the
                  Applications that others may set, as in an ApplicationSet.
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
              project:
                description: Project is that of the apps, unless something else chooses
                  one.
                type: string
              projectPerEnvironment:
                description: ProjectPerEnvironment makes one AppProject for each environment,
                  which permits only that environment's cluster.
                type: boolean
              projects:
                description: Projects assigns projects by path. The first match wins,
                  and no file can override it.
                items:
                  description: ProjectRule gives a project to the apps at or below
                    a pattern.
                  properties:
                    path:
                      type: string
                    project:
                      type: string
                  required:
                  - path
                  - project
                  type: object
                type: array
              repoURL:
                description: RepoURL is the git repository to scan.
                type: string
              revision:
                description: Revision is HEAD by default.
                type: string
              scmProvider:
                description: SCMProvider scans every repository of an organisation
                  instead, as in an ApplicationSet.
                properties:
                  awsCodeCommit:
                    description: SCMProviderAWSCodeCommit is the repositories of an
                      AWS account in one region.
                    properties:
                      allBranches:
                        type: boolean
                      region:
                        type: string
                      role:
                        description: Role is assumed with the controller's own credentials.
                        type: string
                      tagFilters:
                        items:
                          description: TagFilter matches a tag. A repository needs
                            every key, each with any of the values that are given
                            for it.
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
                    description: SCMProviderAzureDevOps is a project of Azure DevOps.
                    properties:
                      accessTokenRef:
                        description: SecretRef is a key of a Secret in the set's namespace.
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
                        description: SecretRef is a key of a Secret in the set's namespace.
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
                    description: SCMProviderBitbucketServer is a project of Bitbucket
                      Server or Data Center.
                    properties:
                      allBranches:
                        type: boolean
                      api:
                        type: string
                      basicAuth:
                        description: BasicAuth is a user and a password.
                        properties:
                          passwordRef:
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
                          username:
                            type: string
                        required:
                        - passwordRef
                        - username
                        type: object
                      bearerToken:
                        description: BearerToken is a token, which goes before a password.
                        properties:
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
                        - tokenRef
                        type: object
                      caRef:
                        description: ConfigMapKeyRef is a key of a ConfigMap in the
                          set's namespace.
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
                      description: SCMProviderFilter keeps the repositories and branches
                        that meet all of its conditions.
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
                        description: SecretRef is a key of a Secret in the set's namespace.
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
                        description: SecretRef is a key of a Secret in the set's namespace.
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
                        description: ConfigMapKeyRef is a key of a ConfigMap in the
                          set's namespace.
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
                        description: SecretRef is a key of a Secret in the set's namespace.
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
            type: object
            x-kubernetes-validations:
            - message: give either repoURL or scmProvider
              rule: has(self.repoURL) != has(self.scmProvider)
          status:
            description: AppsSourceStatus says what was found and what failed. Its
              lists are cut short to keep it small, and its counts are not.
            properties:
              apps:
                description: Apps lists the first Applications by name.
                items:
                  description: FoundApp is one Application and its folder.
                  properties:
                    name:
                      type: string
                    path:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failed:
                description: Failed counts the source's own failures, such as a file
                  that cannot be read. An app that fails shows in Health.
                format: int64
                type: integer
              failures:
                description: Failures lists the first, each with its file and its
                  cause.
                items:
                  type: string
                type: array
              health:
                description: Health is Degraded while anything fails, and otherwise
                  the worst of the apps'.
                properties:
                  message:
                    type: string
                  status:
                    description: HealthStatusCode says whether something works.
                    type: string
                type: object
              healthy:
                description: Healthy counts the Applications that are.
                format: int64
                type: integer
              observedGeneration:
                format: int64
                type: integer
              proposed:
                description: Proposed counts the Applications that wait for someone
                  to accept them.
                format: int64
                type: integer
              resourcesCount:
                description: ResourcesCount is the number of Applications.
                format: int64
                type: integer
              synced:
                description: Synced counts the Applications that are.
                format: int64
                type: integer
              warnings:
                description: Warnings lists the first files that could not be read
                  as evidence, and the apps that differ from the evidence.
                items:
                  type: string
                type: array
            required:
            - failed
            - healthy
            - resourcesCount
            - synced
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
