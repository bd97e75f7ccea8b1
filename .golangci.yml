version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      # Terminals have no better place to report a failed write, and buffered writers report it when flushed.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      rules:
        capture:
          list-mode: lax
          files: ["**/services/capture/**"]
          allow: [github.com/redoflow/redoflow/services/capture]
          deny: &services
            - pkg: github.com/redoflow/redoflow/services
              desc: services meet only through Kafka; move shared code to libs
        transform:
          list-mode: lax
          files: ["**/services/transform/**"]
          allow: [github.com/redoflow/redoflow/services/transform]
          deny: *services
        mirror:
          list-mode: lax
          files: ["**/services/mirror/**"]
          allow: [github.com/redoflow/redoflow/services/mirror]
          deny: *services
        files:
          list-mode: lax
          files: ["**/services/files/**"]
          allow: [github.com/redoflow/redoflow/services/files]
          deny: *services
        verify:
          list-mode: lax
          files: ["**/services/verify/**"]
          allow: [github.com/redoflow/redoflow/services/verify]
          deny: *services
        libs:
          list-mode: lax
          files: ["**/libs/**"]
          deny:
            - pkg: github.com/redoflow/redoflow/services
              desc: libs must not depend on a service
            - pkg: go.uber.org/fx
              desc: libs have plain constructors; fx belongs to the services
        simulator:
          list-mode: lax
          files: ["$all", "!$test", "!**/integration/**", "!**/libs/oracle/oraclesim/**"]
          deny:
            - pkg: github.com/redoflow/redoflow/libs/oracle/oraclesim
              desc: the simulator is for tests and must stay out of the program
  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)'
      - linters: [revive]
        text: '^exported: exported .* should have comment'

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
