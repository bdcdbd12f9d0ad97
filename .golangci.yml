version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, gosec, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    # The layers of docs/architecture.md: a package imports from its own, and from those below.
    depguard:
      rules:
        below-commands:
          files:
            - $all
            - "!$test"
            - "!${config-path}/{test,hack,cmd}/**"
            - "!${config-path}/internal/cli/**"
          deny:
            - {pkg: github.com/flotilla-cd/flotilla/internal/cli, desc: it is in a higher layer}
        below-front-ends:
          files:
            - $all
            - "!$test"
            - "!${config-path}/{test,hack,cmd}/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/{controllers,internal/operate,internal/inspect,internal/ui,internal/signin,internal/access}/**"
          deny:
            - {pkg: github.com/flotilla-cd/flotilla/controllers, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/operate, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/inspect, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/ui, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/signin, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/access, desc: it is in a higher layer}
        below-reconcilers:
          files:
            - $all
            - "!$test"
            - "!${config-path}/{test,hack,cmd}/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/{controllers,internal/operate,internal/inspect,internal/ui,internal/signin,internal/access}/**"
            - "!${config-path}/{internal/application,internal/parent,internal/claims,internal/controlplane,internal/monitor}/**"
          deny:
            - {pkg: github.com/flotilla-cd/flotilla/internal/application, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/parent, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/claims, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/controlplane, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/monitor, desc: it is in a higher layer}
        below-clusters:
          files:
            - $all
            - "!$test"
            - "!${config-path}/{test,hack,cmd}/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/{controllers,internal/operate,internal/inspect,internal/ui,internal/signin,internal/access}/**"
            - "!${config-path}/{internal/application,internal/parent,internal/claims,internal/controlplane,internal/monitor}/**"
            - "!${config-path}/{internal/engine,internal/deletion,internal/admission,internal/live,internal/fleet,internal/replicas}/**"
          deny:
            - {pkg: github.com/flotilla-cd/flotilla/internal/engine, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/deletion, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/admission, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/live, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/fleet, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/replicas, desc: it is in a higher layer}
        below-outcomes:
          files:
            - $all
            - "!$test"
            - "!${config-path}/{test,hack,cmd}/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/{controllers,internal/operate,internal/inspect,internal/ui,internal/signin,internal/access}/**"
            - "!${config-path}/{internal/application,internal/parent,internal/claims,internal/controlplane,internal/monitor}/**"
            - "!${config-path}/{internal/engine,internal/deletion,internal/admission,internal/live,internal/fleet,internal/replicas}/**"
            - "!${config-path}/{internal/desired,internal/forecast,internal/install,internal/takeover}/**"
          deny:
            - {pkg: github.com/flotilla-cd/flotilla/internal/desired, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/forecast, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/install, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/takeover, desc: it is in a higher layer}
        below-decisions:
          files:
            - $all
            - "!$test"
            - "!${config-path}/{test,hack,cmd}/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/{controllers,internal/operate,internal/inspect,internal/ui,internal/signin,internal/access}/**"
            - "!${config-path}/{internal/application,internal/parent,internal/claims,internal/controlplane,internal/monitor}/**"
            - "!${config-path}/{internal/engine,internal/deletion,internal/admission,internal/live,internal/fleet,internal/replicas}/**"
            - "!${config-path}/{internal/desired,internal/forecast,internal/install,internal/takeover}/**"
            - "!${config-path}/{generators,internal/discovery,internal/manifests,internal/tenancy,internal/children,internal/evidence,internal/health,internal/change,internal/journal,internal/promotion,internal/notify,internal/commitstatus,internal/actions,internal/unmade}/**"
          deny:
            - {pkg: github.com/flotilla-cd/flotilla/generators, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/discovery, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/manifests, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/tenancy, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/children, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/health, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/change, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/journal, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/notify, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/commitstatus, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/promotion, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/actions, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/unmade, desc: it is in a higher layer}
        below-inputs:
          files:
            - $all
            - "!$test"
            - "!${config-path}/{test,hack,cmd}/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/{controllers,internal/operate,internal/inspect,internal/ui,internal/signin,internal/access}/**"
            - "!${config-path}/{internal/application,internal/parent,internal/claims,internal/controlplane,internal/monitor}/**"
            - "!${config-path}/{internal/engine,internal/deletion,internal/admission,internal/live,internal/fleet,internal/replicas}/**"
            - "!${config-path}/{internal/desired,internal/forecast,internal/install,internal/takeover}/**"
            - "!${config-path}/{generators,internal/discovery,internal/manifests,internal/tenancy,internal/children,internal/evidence,internal/health,internal/change,internal/journal,internal/promotion,internal/notify,internal/commitstatus,internal/actions,internal/unmade}/**"
            - "!${config-path}/{render,internal/source,internal/readset,internal/scm,internal/webhook,internal/diff,internal/guard,internal/plugin,internal/decrypt}/**"
          deny:
            - {pkg: github.com/flotilla-cd/flotilla/render, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/source, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/readset, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/scm, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/webhook, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/diff, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/guard, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/plugin, desc: it is in a higher layer}
            - {pkg: github.com/flotilla-cd/flotilla/internal/decrypt, desc: it is in a higher layer}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Fixtures start programs, read files by name and hold made-up passwords.
      - {path: '(_test\.go|^test/)', linters: [gosec]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
