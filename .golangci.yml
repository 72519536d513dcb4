version: "2"

run:
  build-tags: [deploy, page]

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocritic
    - gosec
    - intrange
    - makezero
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        deployed-code:
          files: ["**/functions/**", "**/internal/**", "!**/internal/local/**", "!**/internal/cli/**", "!$test"]
          deny:
            - pkg: github.com/sluice/sluice/internal/local
              desc: no deployed function may link the embedded stack
    exhaustive:
      # A default case is a decision about the remaining values.
      default-signifies-exhaustive: true
    gosec:
      excludes:
        - G104 # errcheck reports unchecked errors, and honours `_ =`
        - G115 # flags every integer conversion, including those of lengths and validated settings
        - G304 # opening the file that the user names is what a command line does
    misspell:
      # The prose is British and the AWS APIs are American, so no locale is set.
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      # A function that takes *testing.T is often a subtest, whose own lines should be reported.
      test: {begin: false}
      benchmark: {begin: false}
      tb: {begin: false}
  exclusions:
    presets:
      # Closing what was only read, and printing to a terminal, fail in no way that can be handled.
      - std-error-handling
    rules:
      # Tests run programs, seed their randomness and write fixtures on purpose.
      - path: (_test\.go$|^test/)
        linters: [gosec, noctx]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sluice/sluice]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
