version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - nolintlint
    - unconvert
  settings:
    depguard:
      rules:
        pure-core:
          files:
            - "**/internal/dns/claim/**"
            - "**/internal/dns/mark/**"
            - "**/internal/dns/plan/**"
            - "**/internal/dns/record/**"
            - "!$test"
          deny:
            - {pkg: k8s.io, desc: the core knows nothing of Kubernetes}
            - {pkg: sigs.k8s.io, desc: the core knows nothing of Kubernetes}
            - {pkg: net/http, desc: the core does no I/O}
            - {pkg: os, desc: the core does no I/O}
    errorlint:
      errorf: false # %v is how an error's kind is dropped on purpose
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
