version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, gosec, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Fixtures start programs, read files by name and hold made-up passwords.
      - {path: '(_test\.go|^test/)', linters: [gosec]}
formatters:
  enable: [gofmt]
